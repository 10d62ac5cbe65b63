#include "housekeeping.h"

#include "runtime/core/timers.h"
#include "runtime/core/wait.h"

/* The longest that HotSpot's threads keep the application waiting by their timers is ten seconds,
 * for a compiler at the exit. */
#define PATIENCE (15 * SECOND)

struct upkeep {
    bool exists;       /* in some process of the run */
    uint64_t activity; /* a sum that changes whenever a thread does something for the application */
    uint64_t since;    /* when it last did */
};

static RUN_STATE(struct upkeep, upkeep);

void housekeeping_set_duty(struct thread *self, enum jostle_duty duty)
{
    self->spared = duty == JOSTLE_HOUSEKEEPING || duty == JOSTLE_BYSTANDER;
    if (duty == JOSTLE_RECHECKING)
        upkeep->since = now();
    record_of(self)->duty = (uint8_t)duty;
    has_duties = upkeep->exists = true;
}

static bool serves_application(const struct thread *thread)
{
    return record_of(thread)->duty != JOSTLE_HOUSEKEEPING &&
           record_of(thread)->duty != JOSTLE_RECHECKING;
}

uint64_t housekeeping_deadline(uint64_t first)
{
    if (!upkeep->exists)
        return first;
    uint64_t activity = 0;
    LIST_FOR_EACH (thread, &world->live, LINK_LIVE)
        activity += serves_application(thread) ? thread->last_step + 1 : 0;
    if (activity != upkeep->activity)
        *upkeep = (struct upkeep){true, activity, now()};
    if (now() - upkeep->since < PATIENCE)
        return first;
    first = least(timers_first_deadline(true), wait_look_deadline());
    LIST_FOR_EACH (thread, &world->timed, LINK_TIMED)
        if (serves_application(thread))
            first = least(first, thread->deadline);
    return first;
}
