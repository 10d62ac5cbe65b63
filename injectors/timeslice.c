/* A thread of an interpreter loses the global lock between two of the script's instructions. */
#include "runtimes/interpreter.h"

static const char *start(void);

JOSTLE_INJECTOR(timeslice) = {
    .abi = JOSTLE_ABI,
    .name = "timeslice",
    .summary = "a Ruby or Python thread's time slice ends",
    .tier = JOSTLE_BY_DEFAULT,
    .start = start,
    .on_event = interpreter_on_event,
};

static const char *start(void)
{
    interpreter_enlist(ROLE_TIMESLICE, &timeslice);
    return NULL;
}
