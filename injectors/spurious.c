/* A wait returns although nobody signalled it, as POSIX allows of condition variables and
 * futex(2) of futexes. */
#include <jostle.h>

static void on_wait(struct jostle_event *event);

JOSTLE_INJECTOR(spurious) = {
    .abi = JOSTLE_ABI,
    .name = "spurious",
    .summary = "a condition or futex wait returns unsignalled",
    .tier = JOSTLE_BY_DEFAULT,
    .events = JOSTLE_WAIT,
    .on_event = on_wait,
};

static void on_wait(struct jostle_event *event)
{
    if (event->may_be_spurious && jostle_choose(&spurious, 2)) {
        jostle_describe("returns from its %s unsignalled", event->operation);
        event->spurious = true;
    }
}
