# A second runtime, in which the modules that run on the target's stack are not optimised.

OTHER_MODULES := $(patsubst %,kit/runtime/%.c.o,$(HOT_MODULES) calls/vdso libc/allocation libc/heap)
RUNTIME_TEST_NEEDS += $(TESTS)/other/libjostle.so

$(BUILD)/obj/other/%.o: %
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(CPPFLAGS) $(RUNTIME_CFLAGS) -O0 -c $< -o $@

$(TESTS)/other/libjostle.so: $(OTHER_MODULES:%=$(BUILD)/obj/other/%) \
	$(filter-out $(OTHER_MODULES:%=$(BUILD)/obj/runtime/%),$(RUNTIME_OBJECTS))
	@mkdir -p $(@D)
	$(link_runtime)
