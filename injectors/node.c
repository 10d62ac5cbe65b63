/* No fault: gives Node's Atomics and file operations their preemption points. */
#include "runtimes/node/node.h"

static const char *start(void);

JOSTLE_INJECTOR(node) = {
    .abi = JOSTLE_ABI,
    .name = "node",
    .summary = "no fault: gives Node's Atomics and file operations their preemption points",
    .tier = JOSTLE_BY_DEFAULT,
    .start = start,
    .on_event = node_on_event,
};

static const char *start(void)
{
    node_enlist();
    return NULL;
}
