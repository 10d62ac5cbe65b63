# Unit tests of the runtime's core. They link its own objects and nothing above it, so a call from the
# core into a higher layer fails here.

CORE_OBJECTS := $(filter $(addprefix $(BUILD)/obj/runtime/kit/,protocol/% guard/% \
	$(addprefix runtime/,arch/% base/% modules/% glibc/% pickers/% core/%)),$(RUNTIME_OBJECTS))

TEST_SUITES += $(TESTS)/runtime-core

$(TESTS)/runtime-core: $(call objects,test,$(call sources,runtime_core)) $(CORE_OBJECTS)
	$(call link_test,$(RUNTIME_LTO))
