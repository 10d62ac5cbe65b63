# What ci/lint does to each kind of file. clang-tidy's checks include the static analyzer's, which
# take most of the time, and so are kept for the source.

LINT_FILES ?=
# $(call scripts,PATTERN): the files whose first line names such an interpreter.
scripts = $(if $(LINT_FILES),$(shell awk '/^\#!.*[\/ ]($(1))$$/ { print FILENAME } { nextfile }' \
	$(LINT_FILES)))

LINT_FORMATTED := $(filter %.c %.h %.cpp,$(LINT_FILES))
LINT_SHELL := $(sort $(filter %.sh %.bash,$(LINT_FILES)) $(call scripts,sh|bash))
LINT_RUBY := $(sort $(filter %.rb,$(LINT_FILES)) $(call scripts,ruby))
LINT_PYTHON := $(sort $(filter %.py,$(LINT_FILES)) $(call scripts,python3))
# Scripts that are part of the project, as opposed to programs for jostle to run.
LINT_TYPED := $(filter ci/% injectors/%,$(LINT_PYTHON))
LINT_WORKFLOWS := $(filter .github/workflows/% %/github-actions.yml,$(LINT_FILES))

LINT_FLAGS = $(filter-out -MMD -MP,$(BASE_CFLAGS)) -O2 $(LINT_AREA_FLAGS)
lint/%: LINT_AREA_FLAGS = $(DRIVER_CFLAGS)
lint/kit/runtime/% lint/injectors/%: LINT_AREA_FLAGS = $(RUNTIME_CFLAGS)
lint/tests/% lint/examples/%: LINT_AREA_FLAGS = $(TEST_CFLAGS)
lint/tests/targets/%: LINT_AREA_FLAGS = $(INCLUDES) -Wno-conversion -Wno-missing-prototypes \
	$(filter -D% -fopenmp,$(call own_flags,$<))
lint/tests/% lint/examples/% lint/ci/bench/programs/%: TIDY_OPTIONS = --checks='-clang-analyzer-*'

# The warnings that only the optimiser finds come from building with WERROR=1, as CI does next.
lint/%.c: %.c
	$(CC) $(LINT_FLAGS) -Werror -fsyntax-only $<
	$(call tidy,$(filter-out -fopenmp,$(LINT_FLAGS)))

lint/%.cpp: %.cpp
	$(CXX) -std=gnu++20 -Wall -Wextra -Werror -Ikit/include -fsyntax-only $<
	$(call tidy,-std=gnu++20 -Ikit/include)

# The steps that the analyzer spends on one function. Its default of 225,000 takes half of CI's time.
ANALYZER_BUDGET ?= 50000
LINT_TIDY_FLAGS = -Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_BUDGET)

# clang-tidy counts aloud the warnings that it hides in system headers, so it speaks only on failure.
tidy = output=$$(clang-tidy --quiet $(TIDY_OPTIONS) $< -- $(1) $(LINT_TIDY_FLAGS) 2>&1) || \
	{ echo "$$output"; exit 1; }

.PHONY: lint lint-files lint-layers lint-format lint-shell lint-ruby lint-python lint-workflows

lint:
	@ci/install-packages build test lint
	@ci/lint

lint-files: lint-layers lint-format lint-shell lint-ruby lint-python lint-workflows \
	$(addprefix lint/,$(filter %.c %.cpp,$(LINT_FILES)))

lint-layers:
	ci/layers

lint-format:
	$(if $(LINT_FORMATTED),clang-format --dry-run --Werror $(LINT_FORMATTED))

lint-shell:
	$(if $(LINT_SHELL),shellcheck --external-sources $(LINT_SHELL))

lint-ruby:
	$(if $(LINT_RUBY),rubocop --config ci/rubocop.yml --cache false --format emacs $(LINT_RUBY))

lint-python:
	$(if $(LINT_PYTHON),flake8 --max-line-length 100 $(LINT_PYTHON))
	$(if $(LINT_TYPED),mypy --strict --scripts-are-modules --cache-dir=/dev/null $(LINT_TYPED))

lint-workflows:
	$(if $(LINT_WORKFLOWS),ci/actionlint $(LINT_WORKFLOWS))
