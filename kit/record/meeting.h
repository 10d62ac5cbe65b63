/* Places in a run's log, and meetings: occasions on which the two sites of a conflict met, with
 * what it would take to have them come in the other order. Any thread may call these functions. */
#ifndef JOSTLE_MEETING_H
#define JOSTLE_MEETING_H

#include "record/run.h"

#define NOWHERE ((struct place){.site = SITE_NONE})

/* Where an event of the run happened; NOWHERE for NULL. */
static inline struct place run_place(const struct run_result *result, const struct event *event)
{
    if (!event)
        return NOWHERE;
    const struct visit *visit = &result->visits[event->visit];
    return (struct place){visit->site, result->threads[visit->thread].id, event->occurrence};
}

/* The place of the event before `step`; NOWHERE if the log does not have it. */
static inline struct place run_place_before(const struct run_result *result, uint64_t step)
{
    const bool logged = step > run_first_step(result) && step <= result->totals.steps;
    return run_place(result, logged ? run_event(result, step - 1) : NULL);
}

/* Where to stop a thread so that its event at `step` waits: there, or for a passing action at the
 * thread's point before it. */
static inline uint64_t run_stop_for(const struct run_result *result, uint64_t step)
{
    const struct event *event = run_event(result, step);
    for (; event && site_is_passing(result->visits[event->visit].site) &&
           step > run_first_step(result);
         step--) {
        const uint32_t thread = result->visits[event->visit].thread;
        event = run_event(result, step - 1);
        if (!event || result->visits[event->visit].thread != thread)
            break;
    }
    return step;
}

#define NO_LATER_STEP UINT64_MAX

/* How the two threads take a lock that they have in common. */
enum guard { GUARD_NONE, GUARD_CALLS, GUARD_ATOMICS };

struct meeting {
    struct place hold;  /* where to stop the earlier thread: outside any lock that both take */
    struct place until; /* the later operation, or SITE_NONE for all that the others have left */
    struct place after; /* where the later thread then gives up that lock; else `until` */
    uint64_t step;      /* of `hold` */
    uint64_t lapse;     /* nanoseconds from `hold` to `until` if the meeting is timed, else 0 */
    uint32_t visits;    /* how often in the whole run its thread reached the site of `hold` */
    bool is_alone;      /* no other thread could ever run there, so a hold would do nothing */
};

/* `hold` and `until` are steps that the log has; `until` may be NO_LATER_STEP. `timed`: in between,
 * every thread waited for the clock. */
struct meeting meeting_between(const struct run_result *result, uint64_t hold, uint64_t until,
                               enum guard guard, bool timed);

#endif
