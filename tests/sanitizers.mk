# tests/targets/memory_bugs.c under each sanitizer, from both compilers.

MEMORY_BUGS := $(foreach compiler,gcc clang,$(foreach kind,asan tsan,\
	$(BUILD)/tests/targets/memory_bugs-$(compiler)-$(kind)))
TEST_NEEDS += $(MEMORY_BUGS)

$(MEMORY_BUGS): $(BUILD)/tests/targets/memory_bugs-%: tests/targets/memory_bugs.c
	@mkdir -p $(@D)
	$(firstword $(subst -, ,$*)) -D_GNU_SOURCE -O1 -g -pthread \
		-fsanitize=$(if $(findstring asan,$*),address,thread),undefined $< -o $@
