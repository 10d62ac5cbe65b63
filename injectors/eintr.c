/* A call that is about to block fails with EINTR. As signal(7) has it, that needs a handler for a
 * signal that the thread does not block, and one without SA_RESTART if the call can restart. */
#include <jostle.h>

static void on_wait(struct jostle_event *event);

JOSTLE_INJECTOR(eintr) = {
    .abi = JOSTLE_ABI,
    .name = "eintr",
    .summary = "a blocking call fails with EINTR, where a handled signal could make it",
    .tier = JOSTLE_WITH_ALL,
    .events = JOSTLE_WAIT,
    .on_event = on_wait,
};

static void on_wait(struct jostle_event *event)
{
    if (event->may_be_interrupted && !event->spurious && jostle_choose(&eintr, 2)) {
        jostle_describe("has its %s interrupted (EINTR)", event->operation);
        event->interrupted = true;
    }
}
