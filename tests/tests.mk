# The tests. Every file is found by its folder, so adding a test needs no change here.
#
#   tests/unit/*.c          linked with the command's objects; run plain and under ASan and UBSan
#   tests/system/*.c        drive the built command
#   tests/runtimes/*.c      the same, with Ruby 4
#   tests/targets/*.{c,cpp} programs for jostle to run; lib*.c are shared libraries
#   tests/fuzz/*.c          libFuzzer harnesses, with seeds in tests/fuzz/NAME/
#   tests/*.mk              further rules, which add to TEST_NEEDS or RUNTIME_TEST_NEEDS
#
# The first four may have one level of subfolders.
#
# `make check` runs what `make test` does without installing anything, and
# `make check/system/NAME` builds and runs the one file tests/system/NAME.c.

TESTS := $(BUILD)/tests
# Some tests wait in real time, which a job more than there are cores makes use of.
TEST_OPTIONS ?= --jobs $(shell expr $$(nproc) + 1)
TEST_CFLAGS = $(DRIVER_CFLAGS) -Itests -Wno-conversion \
	-DSOURCE_ROOT='"$(CURDIR)"' -DBUILD_ROOT='"$(abspath $(BUILD))"'
TEST_LIBS = $(DRIVER_LIBS) -lcriterion
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -O0 -g1 -U_FORTIFY_SOURCE
TESTED_SOURCES := $(filter-out kit/commands/main.c,$(DRIVER_SOURCES))
SUPPORT_SOURCES := $(wildcard tests/support/*.c)

# $(call sources,FOLDER[,SUFFIX])
sources = $(wildcard $(addprefix tests/$(1)/,*.$(or $(2),c) */*.$(or $(2),c)))
# $(call objects,FLAVOUR,SOURCES)
objects = $(patsubst %.c,$(BUILD)/obj/$(1)/%.o,$(2))
# $(call link_test,FLAGS)
link_test = mkdir -p $(@D) && \
	$(CC) -pthread $(CFLAGS) $(1) $(LDFLAGS) $(filter %.o,$^) $(TEST_LIBS) -o $@

SUPPORT_OBJECTS := $(call objects,test,$(SUPPORT_SOURCES))
UNIT_OBJECTS := $(SUPPORT_OBJECTS) $(call objects,driver,$(TESTED_SOURCES))
SANITIZED_OBJECTS := $(call objects,sanitized,$(SUPPORT_SOURCES) $(TESTED_SOURCES))

# Keep what pattern rules make on the way.
.PRECIOUS: $(BUILD)/obj/fuzz/%.o $(addprefix $(TESTS)/,fuzz/% one/% one/unit/% one/unit-sanitized/%)

$(BUILD)/obj/test/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(TEST_CFLAGS) -O0 -U_FORTIFY_SOURCE -c $< -o $@

$(BUILD)/obj/sanitized/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(TEST_CFLAGS) $(SANITIZE) -c $< -o $@

# Whole suites

TEST_SUITES += $(TESTS)/unit $(TESTS)/unit-sanitized $(TESTS)/system

$(TESTS)/unit: $(call objects,test,$(call sources,unit)) $(UNIT_OBJECTS)
	$(call link_test)

$(TESTS)/unit-sanitized: $(call objects,sanitized,$(call sources,unit)) $(SANITIZED_OBJECTS)
	$(call link_test,$(SANITIZE))

$(TESTS)/system: $(call objects,test,$(call sources,system)) $(SUPPORT_OBJECTS)
	$(call link_test)

$(TESTS)/runtimes: $(call objects,test,$(call sources,runtimes)) $(SUPPORT_OBJECTS)
	$(call link_test)

# One file at a time

$(TESTS)/one/unit/%: $(BUILD)/obj/test/tests/unit/%.o $(UNIT_OBJECTS)
	$(call link_test)

$(TESTS)/one/unit-sanitized/%: $(BUILD)/obj/sanitized/tests/unit/%.o $(SANITIZED_OBJECTS)
	$(call link_test,$(SANITIZE))

$(TESTS)/one/%: $(BUILD)/obj/test/tests/%.o $(SUPPORT_OBJECTS)
	$(call link_test)

# Targets. A line such as "/* Build with: -fopenmp -lm */" in one adds to its command line.

TARGET_SOURCES := $(call sources,targets) $(call sources,targets,cpp)
TARGET_LIBRARY_SOURCES := $(filter tests/targets/lib%.c,$(TARGET_SOURCES))
TARGET_FLAGS = -D_GNU_SOURCE -pthread -MMD -MP -MF $@.d -O2 -g -Wall -Wextra $(INCLUDES)
own_flags = $(shell sed -n 's|^/\* Build with: \(.*\) \*/$$|\1|p' $(1))

TEST_NEEDS += $(TARGET_LIBRARY_SOURCES:tests/%.c=$(TESTS)/%.so) $(patsubst tests/%,$(TESTS)/%, \
	$(basename $(filter-out $(TARGET_LIBRARY_SOURCES),$(TARGET_SOURCES))))

$(TESTS)/targets/lib%.so: tests/targets/lib%.c
	@mkdir -p $(@D)
	$(CC) -std=gnu11 $(TARGET_FLAGS) -shared -fPIC $< $(call own_flags,$<) -o $@

$(TESTS)/targets/%: tests/targets/%.c
	@mkdir -p $(@D)
	$(CC) -std=gnu11 $(TARGET_FLAGS) $< $(call own_flags,$<) -o $@

$(TESTS)/targets/%: tests/targets/%.cpp
	@mkdir -p $(@D)
	$(CXX) -std=gnu++20 $(TARGET_FLAGS) $< $(call own_flags,$<) -o $@

# Fuzzing

FUZZ_SECONDS ?= 10
FUZZ_CC ?= clang
FUZZERS := $(basename $(notdir $(wildcard tests/fuzz/*.c)))

$(BUILD)/obj/fuzz/%.o: %.c
	@mkdir -p $(@D)
	$(FUZZ_CC) $(BASE_CFLAGS) -g $(TEST_CFLAGS) $(SANITIZE) -fsanitize=fuzzer-no-link -c $< -o $@

$(TESTS)/fuzz/%: $(call objects,fuzz,tests/fuzz/%.c $(TESTED_SOURCES))
	@mkdir -p $(@D)
	$(FUZZ_CC) -pthread $(SANITIZE) -fsanitize=fuzzer $(filter %.o,$^) $(DRIVER_LIBS) -o $@

fuzz/%: $(TESTS)/fuzz/%
	@mkdir -p $<.corpus
	G_SLICE=always-malloc $< -max_total_time=$(FUZZ_SECONDS) -timeout=10 -verbosity=0 \
		-print_final_stats=1 -artifact_prefix=$<. $<.corpus $(wildcard tests/fuzz/$*/)

# Running

include $(filter-out tests/tests.mk,$(wildcard tests/*.mk))

.PHONY: fuzz check check-runtimes test-needs
fuzz: $(FUZZERS:%=fuzz/%)

test-needs: all $(TEST_NEEDS)

# The system tests take longest and often wait, so with -j the other suites are built and run
# beside them.
SUITE_RUNS := $(addsuffix .run,$(TESTS)/system $(filter-out $(TESTS)/system,$(TEST_SUITES)))
.PHONY: $(SUITE_RUNS)

check: test-needs $(TESTS)/system
	@$(MAKE) --no-print-directory --keep-going --output-sync=target $(SUITE_RUNS)

$(SUITE_RUNS): %.run: %
	@echo $<; $< $(TEST_OPTIONS)

check-runtimes: test-needs ruby $(RUNTIME_TEST_NEEDS) $(TESTS)/runtimes
	$(TESTS)/runtimes $(TEST_OPTIONS)

check/%: $(TESTS)/one/% test-needs
	$< $(TEST_OPTIONS)
