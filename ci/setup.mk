# The commands for a fresh machine. Each installs what is missing and then starts make again,
# because this make has already asked pkg-config about libraries that were not there.

JOBS ?= $(shell nproc)
AGAIN = --no-print-directory --silent $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

.PHONY: demo test test-runtimes

demo:
	@ci/install-packages build
	@echo "Building..."
	@$(MAKE) $(AGAIN) all
	@ci/demo $(BUILD)

test:
	@ci/install-packages build test
	@echo "Building..."
	@$(MAKE) $(AGAIN) check

test-runtimes:
	@ci/install-packages build test runtimes
	@echo "Building..."
	@$(MAKE) $(AGAIN) check-runtimes

# The oldest and the newest Ruby and Python, which need micromamba.
.PHONY: test-interpreters
test-interpreters:
	@$(MAKE) $(AGAIN) all
	@ci/test-interpreters $(BUILD)/bin/jostle

# Ruby 4 and its gems. RUBY=/path/to/ruby uses that one instead of conda-forge's.
.PHONY: ruby
ruby:
	@ci/install-ruby $(BUILD)/runtimes-env "$(RUBY)"
