# The command and the preloaded library.

VERSION := 0.1.0

# A header of another folder is named from kit/, as "runner/runner.h"; the reports', from the root.
INCLUDES := -Ikit/include -iquote kit -iquote .

DRIVER_PACKAGES := glib-2.0 jansson
DRIVER_CFLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(DRIVER_PACKAGES) 2>/dev/null)) \
	$(INCLUDES) -DJOSTLE_VERSION='"$(VERSION)"'
DRIVER_LIBS := $(shell pkg-config --libs $(DRIVER_PACKAGES) 2>/dev/null) -lZydis -lm
# Sources under an on_demand/ folder use slow-loading libraries; kit/on_demand.mk builds them.
DRIVER_SOURCES := $(filter-out $(wildcard kit/runtime/*/*.c kit/*/on_demand/*.c),$(wildcard kit/*/*.c kit/*/*/*.c reports/*.c))
DRIVER_OBJECTS := $(DRIVER_SOURCES:%.c=$(BUILD)/obj/driver/%.o)

# The runtime runs between any two of the target's instructions, so it keeps off the vector
# registers, and it starts before libc has, so it takes no hardening that calls into libc. It must
# be able to find its own uses of %fs: see kit/runtime/arch/thread_pointer.h.
RUNTIME_CFLAGS := $(INCLUDES) -DJOSTLE_BUILT_IN -fPIC -fvisibility=hidden -mgeneral-regs-only -fexceptions \
	-fasynchronous-unwind-tables -ftls-model=initial-exec -mno-tls-direct-seg-refs \
	-U_FORTIFY_SOURCE -fno-stack-protector -fdata-sections
RUNTIME_SOURCES := $(wildcard kit/protocol/*.c kit/guard/*.c kit/runtime/*/*.[cS] kit/runtime/*/*/*.c \
	injectors/*.c injectors/runtimes/*.c injectors/runtimes/*/*.c injectors/runtimes/*/*/*.c)
RUNTIME_OBJECTS := $(RUNTIME_SOURCES:%=$(BUILD)/obj/runtime/%.o)

# A preemption point passes through a dozen of these small modules, so they are optimised as one.
RUNTIME_LTO ?= -flto=auto -O3
HOT_MODULES := arch/residue modules/modules modules/unwind \
	$(addprefix core/,access choice clock injection looking/crowd looking/looks modes/controlled spinning/changes state turn visits wait) \
	$(addprefix core/scheduling/,actions habits hidden holds hot_locks picker_view points queue spins) \
	$(addprefix calls/,futex/futex futex/word ids/translate table) libc/sync start/dispatch
$(HOT_MODULES:%=$(BUILD)/obj/runtime/kit/runtime/%.c.o): RUNTIME_CFLAGS += $(RUNTIME_LTO)

$(BUILD)/obj/driver/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(DRIVER_CFLAGS) -c $< -o $@

$(BUILD)/obj/runtime/%.o: % kit/kit.mk
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(RUNTIME_CFLAGS) -c $< -o $@

$(BUILD)/bin/jostle: $(DRIVER_OBJECTS)
	@mkdir -p $(@D)
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) $^ $(DRIVER_LIBS) -o $@

# Sorting keeps the small variables apart from the large tables, so a start touches fewer pages.
link_runtime = $(CC) -shared $(CFLAGS) $(RUNTIME_LTO) $(LDFLAGS) \
	-Wl,-z,initfirst,-z,now,-z,defs,-Bsymbolic -fdata-sections -Wl,--sort-section=alignment \
	-Wl,--version-script=kit/runtime/exports.map $(filter %.o,$^) -o $@

$(BUILD)/lib/libjostle.so: $(RUNTIME_OBJECTS) kit/runtime/exports.map
	@mkdir -p $(@D)
	$(link_runtime)

-include kit/on_demand.mk

PRODUCTS += $(BUILD)/bin/jostle $(BUILD)/lib/libjostle.so
