# The unit tests of kit/sites apply patches in their own process, with the runtime's patcher.
$(TESTS)/targets/libsites_hooks.so: kit/runtime/arch/patch.c kit/runtime/arch/stubs.S kit/runtime/arch/hooks.h \
	kit/protocol/patch.h tests/targets/sites_hooks.h

# The site finder's fuzzer starts from a small module.
fuzz/fuzz_elf: $(TESTS)/fuzz/fuzz_elf.corpus/shapes

$(TESTS)/fuzz/fuzz_elf.corpus/shapes: tests/targets/libsites_shapes.c
	@mkdir -p $(@D)
	$(CC) -shared -nostdlib -Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=16 $< -o $@
