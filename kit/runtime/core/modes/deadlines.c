#include "deadlines.h"

#include "runtime/core/clock.h"
#include "runtime/core/timers.h"
#include "runtime/core/wait.h"

uint64_t deadlines_first(bool idle)
{
    uint64_t first = least(timers_first_deadline(idle), wait_look_deadline());
    LIST_FOR_EACH (thread, &world->timed, LINK_TIMED)
        first = least(first, thread->deadline);
    return first;
}

uint64_t deadlines_last_by(uint64_t limit)
{
    const uint64_t timer = timers_first_deadline(true);
    uint64_t last = timer <= limit ? timer : 0;
    LIST_FOR_EACH (thread, &world->timed, LINK_TIMED)
        if (thread->deadline > last && thread->deadline <= limit)
            last = thread->deadline;
    return last;
}

void deadlines_expire(struct thread *self)
{
    wait_catch_up(self);
    LIST_FOR_EACH (thread, &world->timed, LINK_TIMED)
        if (thread->deadline <= now())
            wait_wake(thread, NULL, WAIT_TIMED_OUT);
    timers_fire(self);
    clock_set_next_deadline(deadlines_first(false));
}
