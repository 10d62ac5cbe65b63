/* Threads that an intervention has stopped, and when they go on. */
#include "internal.h"

#include "runtime/core/choice.h"

enum {
    /* A hold must end even if the others poll for ever in a way that does not look like a spin. */
    HOLD_STEPS = 200000,
    HOLD_HALVINGS = 9
};

/* The work_done at which a held thread resumes, whatever happens. */
THREAD_STATE(uint64_t, hold_limit_of);

static uint64_t until_bit(site_key site, uint32_t thread)
{
    return UINT64_C(1) << hash_mix(site, (uint64_t)thread << 20) % 64;
}

/* It halves with each hold that runs out, so that many together stay below the livelock limit. */
static uint64_t hold_patience(void)
{
    return HOLD_STEPS >> least(scheduler->holds_run_out, HOLD_HALVINGS);
}

void holds_begin(struct thread *self, const struct fired *choice)
{
    const struct intervention *intervention = &choice->intervention;
    self->hold = choice_record(choice);
    *hold_limit_of(self) = work_done() + hold_patience();
    if (!world->held.length)
        scheduler->until_bits = 0;
    if (intervention->until.site != SITE_NONE)
        scheduler->until_bits |= until_bit(intervention->until.site, intervention->until.thread);
    scheduler->idle_turns = 0;
    thread_move(self, THREAD_HELD, &world->held);
}

struct thread *holds_least(void)
{
    struct thread *best = list_entry(world->held.first);
    LIST_FOR_EACH (thread, &world->held, LINK_QUEUE) {
        if (shared->fired[best->hold].intervention.value == 0)
            break;
        if (shared->fired[thread->hold].intervention.value <
            shared->fired[best->hold].intervention.value)
            best = thread;
    }
    return best;
}

void holds_release_least(void)
{
    queue_put_first(holds_least());
    scheduler->idle_turns = 0;
}

void holds_release_at(const struct visit *visit)
{
    /* A thousand threads may be held until one place, so most steps must not look at them. */
    const uint32_t id = shared->threads[visit->thread].id;
    if (!(scheduler->until_bits &
          (until_bit(visit->site, id) | until_bit(visit->site, THREAD_ANY))))
        return;
    /* Backwards, so that they reach the queue in the order in which they were held. */
    for (struct thread *thread = list_entry(world->held.last), *previous; thread;
         thread = previous) {
        previous = list_entry(thread->links[LINK_QUEUE].previous);
        if (place_matches(&shared->fired[thread->hold].intervention.until, visit)) {
            queue_put_first(thread);
            scheduler->must_switch = true;
        }
    }
}

void holds_release_overdue(void)
{
    for (struct thread *oldest;
         (oldest = list_entry(world->held.first)) && *hold_limit_of(oldest) <= work_done();) {
        scheduler->holds_run_out++;
        schedule_ready(oldest);
    }
}
