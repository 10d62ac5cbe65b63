#include "lone_calls.h"

#include "protocol/thinning.h"
#include "runtime/core/begin.h"
#include "runtime/core/scheduler.h"

enum {
    /* The first 2^7 calls all have points, and ever fewer after them: a signal from another process
     * may still come while a lock is held. */
    ALLOWANCE = 7,
    LOCK_SLOTS = 16
};

struct lone_calls {
    uint32_t count;
    uint32_t to_skip;
    uint8_t shown[LOCK_SLOTS]; /* by a hash of the lock: how often the log shows it held */
};

PROCESS_STATE(struct lone_calls, lone_calls_of);

/* A process that is concurrent without shared memory has had threads, or has a handler that a timer
 * or an injector may run at any point. */
static bool is_alone_with(const struct thread *self, uint64_t object)
{
    const struct process_record *record = &shared->processes[self->process];
    return self->role == ROLE_PLAIN && !self->shares_storage &&
           (!process_of(self)->concurrent || record->shared_end) &&
           !process_may_share(record, object);
}

bool lone_call_is_passed_over(struct thread *self, const struct step *step)
{
    const uint32_t effects = operation_effects(step->operation);
    if (!shared->settings.thins_more || !mode.schedules || !run_has_begun() ||
        !((effects & EFFECT_LOCK) || step->operation == OP_ONCE) ||
        !is_alone_with(self, step->object))
        return false;
    struct lone_calls *calls = lone_calls_of(process_of(self));
    uint8_t *shown = &calls->shown[hash_mix(0, step->object) % LOCK_SLOTS];
    const bool takes = (effects & EFFECT_LOCK) && (effects & EFFECT_ACQUIRE);
    const bool gives_up = (effects & EFFECT_LOCK) && !takes;
    calls->count += calls->count != UINT32_MAX;
    if (calls->count >> ALLOWANCE && !*shown && (gives_up || calls->to_skip)) {
        calls->to_skip -= !gives_up;
        schedule_unlogged_work(self);
        return true;
    }
    calls->to_skip = thinning_skip(calls->count, ALLOWANCE);
    if (*shown != UINT8_MAX)
        *shown = (uint8_t)(*shown + takes - (gives_up && *shown));
    return false;
}
