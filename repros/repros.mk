# The reproducers. Each program is compiled from its sources in one step, because most are built
# several ways.

REPROS := $(BUILD)/repros
REPRO_CLANG ?= clang
REPRO_CFLAGS = $(filter-out -MMD -MP,$(BASE_CFLAGS)) $(CFLAGS)
REPRO_COMMON := repros/common/options.c repros/common/system.c $(wildcard repros/common/*.h)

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
