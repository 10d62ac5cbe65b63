# The differential tester; see docs/differential.md.

DIFFERENTIAL := $(TESTS)/differential
PROGRAMS ?= 10000
SEED ?= 1

# $(call differential_objects,FOLDER)
differential_objects = $(call objects,differential,$(wildcard $(addprefix tests/differential/,steps/*.c $(1)/*.c)))

$(BUILD)/obj/differential/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(DRIVER_CFLAGS) -Itests -O1 -c $< -o $@

$(DIFFERENTIAL)/tester: $(call differential_objects,tester)
	$(call link_test)

TEST_NEEDS += $(DIFFERENTIAL)/tester $(DIFFERENTIAL)/interpreter

# It forks for every program, so it links nothing that it can do without.
$(DIFFERENTIAL)/interpreter: $(call differential_objects,interpreter)
	@mkdir -p $(@D)
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) -Wl,-z,now $^ -o $@

.PHONY: differential
differential: all $(DIFFERENTIAL)/tester $(DIFFERENTIAL)/interpreter
	$(DIFFERENTIAL)/tester --jostle $(BUILD)/bin/jostle tests/differential/found/*.txt
	$(DIFFERENTIAL)/tester --jostle $(BUILD)/bin/jostle --programs $(PROGRAMS) --seed $(SEED)
