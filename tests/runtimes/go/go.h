/* Building Go programs with the `go` that is on PATH. */
#ifndef JOSTLE_TEST_GO_H
#define JOSTLE_TEST_GO_H

#include "support/scripts.h"

#define FAULTY source_path("tests/targets/go/faulty/faulty_test.go")

/* Go's cache is shared, so that the standard library is built once. */
static inline void use_go(void)
{
    set_variable("GOCACHE", built_path("tests/go-cache"));
    set_variable("GOFLAGS", "-buildvcs=false -vet=off");
}

static inline const char *build(const char *folder, const char *flags)
{
    use_go();
    const char *program = scratch_path("go.test");
    assert_status(
        SHELL(formatted("cd '%s' && go test -c %s -o '%s'", source_path(folder), flags, program)),
        0);
    return program;
}

#endif
