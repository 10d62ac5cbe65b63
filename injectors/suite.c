/* No fault: lets `jostle suite` choose which tests a Python or Ruby test runner runs. */
#include "runtimes/interpreter.h"

#include <jostle_tests.h>

static const char *start(void);

JOSTLE_INJECTOR(suite) = {
    .abi = JOSTLE_ABI,
    .name = "suite",
    .summary = "no fault: jostle suite adds it, to run one test of a Python or Ruby suite",
    .tier = JOSTLE_BY_NAME,
    .start = start,
    .on_event = interpreter_on_event,
};

static const char *start(void)
{
    if (!tests_start())
        return "only 'jostle suite' can use it";
    interpreter_enlist(ROLE_SUITE, &suite);
    return NULL;
}
