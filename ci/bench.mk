# `make bench`, or `make bench PARTS="point catalog"`. ci/bench/main.c lists the parts and settings.

PARTS ?=
BENCH := $(BUILD)/bench
BENCH_PROGRAMS := $(patsubst ci/bench/programs/%,$(BENCH)/%,$(basename $(wildcard ci/bench/programs/*)))

$(BENCH)/bench: $(call objects,driver,$(wildcard ci/bench/*.c))
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(DRIVER_LIBS) -o $@

$(BENCH)/%: ci/bench/programs/%.c
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -D_GNU_SOURCE -pthread -O2 -g $< -o $@

$(BENCH)/%: ci/bench/programs/%.cpp
	@mkdir -p $(@D)
	$(CXX) -pthread -O2 -g $< -lgtest -o $@

$(BENCH)/%: ci/bench/programs/%.S
	@mkdir -p $(@D)
	$(CC) -pthread $< -o $@

.PHONY: bench
bench: all $(BENCH)/bench $(BENCH_PROGRAMS) \
	$(BUILD)/tests/targets/programs_openmp $(BUILD)/tests/targets/programs_cxx \
	$(BUILD)/tests/targets/snapshots/settled
	@$(BENCH)/bench $(PARTS)
