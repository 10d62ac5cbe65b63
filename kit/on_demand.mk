# Code that needs slow-loading libraries, in a shared object that the command opens on demand.

SYMBOLS_LIBRARY := $(BUILD)/lib/jostle/symbols.so
SYMBOLS_OBJECTS := $(patsubst %.c,$(BUILD)/obj/on_demand/%.o,$(wildcard kit/explain/on_demand/symbols*.c))

$(BUILD)/obj/on_demand/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(DRIVER_CFLAGS) -fPIC -fvisibility=hidden -c $< -o $@

$(SYMBOLS_LIBRARY): $(SYMBOLS_OBJECTS)
	@mkdir -p $(@D)
	$(CC) -shared $(CFLAGS) $(LDFLAGS) -Wl,-z,defs,--exclude-libs,ALL $^ \
		$(shell pkg-config --libs glib-2.0 libdw zlib) -lZydis -liberty -o $@

PRODUCTS += $(SYMBOLS_LIBRARY)
$(BUILD)/bin/jostle: | $(SYMBOLS_LIBRARY)

# The assembler puts these in the HTML report, which the compiler's list of dependencies misses.
$(foreach flavour,driver sanitized fuzz,$(BUILD)/obj/$(flavour)/reports/html.o): \
	reports/timeline.js reports/page.css

$(foreach flavour,driver sanitized fuzz,$(BUILD)/obj/$(flavour)/kit/suites/show/page.o): \
	$(wildcard kit/suites/show/page.js kit/suites/show/page.css)

# Likewise the drivers of test runners, in the runtime.
$(BUILD)/obj/runtime/injectors/runtimes/test_driver.c.o: $(wildcard injectors/drivers/*)

ARCHIVE_LIBRARY := $(BUILD)/lib/jostle/archive.so
STARTER := $(BUILD)/lib/jostle/start
ENTERER := $(BUILD)/lib/jostle/enter
DETOUR_LIBRARY := $(BUILD)/lib/jostle/detour.so

$(ARCHIVE_LIBRARY): $(BUILD)/obj/on_demand/kit/base/on_demand/archive_tar.o
	@mkdir -p $(@D)
	$(CC) -shared $(CFLAGS) $(LDFLAGS) -Wl,-z,defs $^ \
		$(shell pkg-config --libs glib-2.0 libarchive zlib) -o $@

$(STARTER): $(BUILD)/obj/on_demand/kit/debug/on_demand/start.o
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@

# Position-independent, so that it leaves the usual addresses to the program that it stands in for,
# and stripped, so that a debugger knows only that program's `main`.
$(ENTERER): $(BUILD)/obj/on_demand/kit/runner/on_demand/enter.o
	@mkdir -p $(@D)
	$(CC) -pie -s $(CFLAGS) $(LDFLAGS) $^ -o $@

$(DETOUR_LIBRARY): $(BUILD)/obj/on_demand/kit/runner/on_demand/detour.o
	@mkdir -p $(@D)
	$(CC) -shared -nostdlib $(CFLAGS) $(LDFLAGS) $^ -o $@

PRODUCTS += $(ARCHIVE_LIBRARY) $(STARTER) $(ENTERER) $(DETOUR_LIBRARY)
$(BUILD)/bin/jostle: | $(ARCHIVE_LIBRARY) $(STARTER) $(ENTERER) $(DETOUR_LIBRARY)

$(foreach flavour,driver sanitized fuzz,$(BUILD)/obj/$(flavour)/kit/debug/gdb.o): \
	kit/debug/gdb_script.py kit/debug/gdb_moved.py kit/debug/gdb_entered.py
