#include "meeting.h"

/* The end of a critical section is looked for among this many events. */
enum { MAX_SECTION = 256 };

/* The step at which the thread that runs at `from` next gives up a lock. `from` if it waits first.
 */
static uint64_t end_of_section(const struct run_result *result, uint64_t from, enum guard guard)
{
    const uint32_t thread = result->visits[run_event(result, from)->visit].thread;
    for (uint64_t step = from + 1; step < MIN(from + MAX_SECTION, result->totals.steps); step++) {
        const struct event *event = run_event(result, step);
        const struct visit *visit = event ? &result->visits[event->visit] : NULL;
        if (!visit || visit->thread != thread)
            continue;
        if (site_aspect(visit->site) == ASPECT_BLOCK)
            break;
        const uint32_t effects = operation_effects(visit->operation);
        if (guard == GUARD_ATOMICS ? visit->operation == OP_ATOMIC
                                   : effects & EFFECT_LOCK && effects & EFFECT_RELEASE)
            return step;
    }
    return from;
}

struct meeting meeting_between(const struct run_result *result, uint64_t hold, uint64_t until,
                               enum guard guard, bool timed)
{
    const struct event *first = run_event(result, hold);
    const struct event *second = until == NO_LATER_STEP ? NULL : run_event(result, until);
    const struct visit *visit = &result->visits[first->visit];
    const struct event *last = second && guard != GUARD_NONE
                                   ? run_event(result, end_of_section(result, until, guard))
                                   : second;
    return (struct meeting){.hold = run_place(result, first),
                            .until = run_place(result, second),
                            .after = run_place(result, last),
                            .step = hold,
                            .lapse = second && timed ? second->time - first->time : 0,
                            .visits = visit->count,
                            .is_alone = visit->contested == 0};
}
