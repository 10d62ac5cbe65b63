/* A fiber is unblocked by a wakeup meant for an earlier wait, as Ruby's scheduler interface allows:
 * a wakeup names the fiber, not what it waits for. */
#include "runtimes/interpreter.h"

static const char *start(void);

JOSTLE_INJECTOR(stale_unblock) = {
    .abi = JOSTLE_ABI,
    .name = "stale-unblock",
    .summary = "a blocked Ruby fiber gets a wakeup left over from an earlier wait",
    .tier = JOSTLE_WITH_ALL,
    .start = start,
    .on_event = interpreter_on_event,
};

static const char *start(void)
{
    interpreter_enlist(ROLE_STALE_UNBLOCK, &stale_unblock);
    return NULL;
}
