# The reproducers. Each program is compiled from its sources in one step, because most are built
# several ways.

REPROS := $(BUILD)/repros
REPRO_CLANG ?= clang
REPRO_CFLAGS = $(filter-out -MMD -MP,$(BASE_CFLAGS)) $(CFLAGS)
REPRO_COMMON := repros/common/options.c repros/common/system.c $(wildcard repros/common/*.h)

REPRO_ASAN := -fsanitize=address,undefined -fno-sanitize-recover=undefined -fno-omit-frame-pointer
REPRO_TOOLCHAIN_gcc-asan := gcc $(REPRO_ASAN)
REPRO_TOOLCHAIN_gcc-tsan := gcc -fsanitize=thread
REPRO_TOOLCHAIN_clang-asan := $(REPRO_CLANG) $(REPRO_ASAN)
REPRO_TOOLCHAIN_clang-tsan := $(REPRO_CLANG) -fsanitize=thread

# $(call repro_link,COMPILER,FLAGS): builds $@ from the C files among its prerequisites.
repro_link = mkdir -p $(@D) && $(1) $(REPRO_CFLAGS) -o $@ $(filter %.c,$^) $(LDFLAGS) $(2)

# Fiber pool

FIBER_RUNTIME := $(wildcard repros/fiber_pool/runtime/*.[ch])
FIBER_POOL := $(wildcard repros/fiber_pool/*.[ch]) $(filter %.h,$(FIBER_RUNTIME)) $(REPRO_COMMON)
FIBER_LINK := -L$(REPROS) -lfiber -Wl,-rpath,'$$ORIGIN'

PRODUCTS += $(REPROS)/fiber-pool

$(REPROS)/libfiber.so: $(FIBER_RUNTIME) $(filter-out %/options.c,$(REPRO_COMMON))
	$(call repro_link,$(CC),-shared -fPIC)

$(REPROS)/fiber-pool: $(FIBER_POOL) $(REPROS)/libfiber.so
	$(call repro_link,$(CC),$(FIBER_LINK))

# Catalog. Its cases are always optimised, because their windows are windows in -O2 machine code.

CATALOG_CASES := $(basename $(notdir $(wildcard repros/catalog/*.c)))
CATALOG_PROGRAMS := $(CATALOG_CASES) $(CATALOG_CASES:=-fixed)

PRODUCTS += $(addprefix $(REPROS)/catalog/,$(CATALOG_PROGRAMS))
TEST_NEEDS += $(addprefix $(REPROS)/catalog-clang/,$(CATALOG_PROGRAMS))

$(REPROS)/catalog/%: repros/catalog/%.c
	$(call repro_link,$(CC),-O2 -g)

$(REPROS)/catalog/%-fixed: repros/catalog/%.c
	$(call repro_link,$(CC),-O2 -g -DFIXED)

$(REPROS)/catalog-clang/%: repros/catalog/%.c
	$(call repro_link,$(REPRO_CLANG),-O2 -g)

$(REPROS)/catalog-clang/%-fixed: repros/catalog/%.c
	$(call repro_link,$(REPRO_CLANG),-O2 -g -DFIXED)

# Task ring

TASK_RING := $(wildcard repros/task_ring/*.[ch]) $(REPRO_COMMON)
TASK_RING_SANITIZED := gcc-asan gcc-tsan clang-asan clang-tsan

PRODUCTS += $(REPROS)/task-ring
TEST_NEEDS += $(addprefix $(REPROS)/task-ring-,clang stripped $(TASK_RING_SANITIZED))

$(REPROS)/task-ring: $(TASK_RING)
	$(call repro_link,$(CC))

$(REPROS)/task-ring-clang: $(TASK_RING)
	$(call repro_link,$(REPRO_CLANG))

$(REPROS)/task-ring-stripped: $(TASK_RING)
	$(call repro_link,$(CC),-s)

$(addprefix $(REPROS)/task-ring-,$(TASK_RING_SANITIZED)): $(REPROS)/task-ring-%: $(TASK_RING)
	$(call repro_link,$(REPRO_TOOLCHAIN_$*))

.PHONY: bench-task-ring
bench-task-ring: $(REPROS)/task-ring
	$< --benchmark

# Load gate

LOAD_GATE := $(wildcard repros/load_gate/*.[ch]) $(REPRO_COMMON)

PRODUCTS += $(REPROS)/load-gate

$(REPROS)/load-gate: $(LOAD_GATE)
	$(call repro_link,$(CC))

# Tests. `make check-repros` runs these alone. Criterion cannot start under TSan, so
# tests/system/repro_programs.c runs the TSan builds of the ring instead.

REPRO_TESTS := $(REPROS)/tests
REPRO_SUITES := $(addprefix $(REPRO_TESTS)/,fiber-pool fiber-pool-gcc-asan load-gate \
	load-gate-gcc-asan task-ring task-ring-gcc-asan task-ring-clang-asan)

TEST_SUITES += $(REPRO_SUITES)

# $(call repro_suite,NAME,SOURCES): the rules for a plain suite and its sanitized builds.
define repro_suite
$(REPRO_TESTS)/$(1): $(filter-out %/main.c,$(2))
	$$(call repro_link,$$(CC),-O0 -U_FORTIFY_SOURCE -lcriterion)

$(REPRO_TESTS)/$(1)-%: $(filter-out %/main.c,$(2))
	$$(call repro_link,$$(REPRO_TOOLCHAIN_$$*),-O0 -U_FORTIFY_SOURCE -lcriterion)
endef

repro_tests = $(wildcard repros/$(1)/tests/*.[ch])

$(eval $(call repro_suite,fiber-pool,$(FIBER_POOL) $(FIBER_RUNTIME) $(call repro_tests,fiber_pool)))
$(eval $(call repro_suite,task-ring,$(TASK_RING) $(call repro_tests,task_ring)))
$(eval $(call repro_suite,load-gate,$(LOAD_GATE) $(FIBER_RUNTIME) $(call repro_tests,load_gate)))

.PHONY: check-repros
check-repros: $(REPRO_SUITES)
	@status=0; for suite in $^; do echo "$$suite"; $$suite || status=1; done; exit $$status
