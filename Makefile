# Each area keeps its rules in a fragment of its own; this file holds what they share.

BUILD ?= build
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wconversion -Wstrict-prototypes -Wmissing-prototypes $(if $(WERROR),-Werror)
BASE_CFLAGS := -std=gnu11 -D_GNU_SOURCE -pthread -MMD -MP $(WARNINGS)

# Fragments add to these.
PRODUCTS :=    # what `make` builds
TEST_SUITES := # Criterion programs that `make test` runs
TEST_NEEDS :=  # everything else that those programs use

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.PHONY: all clean

include $(wildcard kit/kit.mk repros/repros.mk tests/tests.mk ci/*.mk)

all: $(PRODUCTS)

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD) -name '*.d' -not -path '*/runtimes-env/*' 2>/dev/null)
