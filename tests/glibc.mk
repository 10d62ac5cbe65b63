# The system tests in which libc matters, on the glibc of a later Debian. They are the same
# programs as in `make check`; what they compile themselves gets that glibc's headers too.

DEBIAN ?= trixie
GLIBC_SUITES := calls conformance finalizer free_mode ids injectors machine processes \
	programs python reuse ruby sanitizers search_finds signals sites_search threads virtual_time waits

.PHONY: check-glibc
check-glibc: test-needs $(TESTS)/system
	ci/with-glibc $(DEBIAN) $(TESTS)/system --filter '@($(subst $() ,|,$(strip $(GLIBC_SUITES))))/*' $(TEST_OPTIONS)
