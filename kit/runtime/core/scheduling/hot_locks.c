/* Thins the points of lock calls that no other thread could come between: those of a process's only
 * thread, and those of the only thread that can run. A lock that is passed over is logged after all
 * if its thread reaches a point with it in hand, so the log shows every event under its locks. */
#include "internal.h"

#include "protocol/thinning.h"
#include "runtime/core/begin.h"
#include "runtime/core/visits.h"

enum {
    /* As in thinning.h. A sleeper may still be let in by a delay, and a handler by a signal. */
    UNRIVALLED_ALLOWANCE = 6,
    LONE_ALLOWANCE = 5,
    /* Well below a quantum, which ends only at a point. */
    LONGEST_GAP = 254,
    STEPS_IN_CALL = 2,
    MOST_UNLOGGED = 3
};

struct unlogged {
    struct {
        site_key site;
        uint64_t object;
    } locks[MOST_UNLOGGED];
    uint8_t operations[MOST_UNLOGGED];
    bool is_taking; /* the last, whose call has yet to return */
};

THREAD_STATE(struct unlogged, unlogged_of);

/* The stack is no longer that of the call. */
static void log_late(struct thread *self, const struct step *step, enum aspect aspect)
{
    schedule_log(self, step, aspect);
    if (shared->plan.detailed)
        shared->details.events[(shared->totals.steps - 1) & (shared->plan.log_capacity - 1)].path =
            NO_PATH;
}

void hot_locks_log(struct thread *self)
{
    const struct unlogged *unlogged = unlogged_of(self);
    const unsigned count = self->unlogged_locks;
    self->unlogged_locks = 0;
    for (unsigned i = 0; i < count; i++) {
        const struct step step = {unlogged->locks[i].site, unlogged->operations[i],
                                  unlogged->locks[i].object, 0};
        log_late(self, &step, ASPECT_BEFORE);
        if (i + 1 < count || !unlogged->is_taking)
            log_late(self, &step, ASPECT_AFTER);
    }
}

/* A process that is concurrent without shared memory has had threads, or has a handler that a timer
 * or an injector may run at any point. */
static bool is_alone_with(const struct thread *self, uint64_t object)
{
    const struct process_record *record = &shared->processes[self->process];
    return process_of(self)->threads.length == 1 &&
           (!process_of(self)->concurrent || record->shared_end) &&
           !process_may_share(record, object);
}

static bool is_hot(struct thread *self, const struct step *step, unsigned allowance)
{
    const uint64_t hits = ++visit_find(self, step->site, step->operation)->hits;
    return hits % (least(thinning_skip(hits, allowance), LONGEST_GAP) + 1) != 0;
}

bool schedule_passes_over_lock(struct thread *self, const struct step *step)
{
    const uint32_t effects = operation_effects(step->operation);
    const bool is_lone = is_alone_with(self, step->object);
    if ((!is_lone && world->runnable.length + world->held.length) ||
        !((effects & EFFECT_LOCK) || step->operation == OP_ONCE) ||
        !edition_has(SINCE_MORE_THINNING) || !mode.schedules || !run_has_begun() ||
        scheduler->stalled || self->role != ROLE_PLAIN || self->is_quiet || self->shares_storage ||
        (schedule_has_hidden && schedule_hides(step->site)))
        return false;
    struct unlogged *unlogged = unlogged_of(self);
    const unsigned count = self->unlogged_locks;
    if (count && unlogged->is_taking) /* a handler has interrupted that call */
        return false;
    if ((effects & EFFECT_LOCK) && (effects & EFFECT_RELEASE)) {
        if (!count || unlogged->locks[count - 1].object != step->object)
            return false;
        self->unlogged_locks--;
    } else if (count == MOST_UNLOGGED ||
               !is_hot(self, step, is_lone ? LONE_ALLOWANCE : UNRIVALLED_ALLOWANCE)) {
        return false;
    } else if (effects & EFFECT_LOCK) {
        unlogged->locks[count].site = step->site;
        unlogged->locks[count].object = step->object;
        unlogged->operations[count] = (uint8_t)step->operation;
        unlogged->is_taking = true;
        self->unlogged_locks++;
    }
    schedule_charge(self, STEPS_IN_CALL);
    return true;
}

bool schedule_ends_passing_over(struct thread *self, const struct step *step, bool succeeded)
{
    const uint32_t effects = operation_effects(step->operation);
    if (!(effects & EFFECT_LOCK) || (effects & EFFECT_RELEASE))
        return true;
    if (!succeeded || !self->unlogged_locks || !unlogged_of(self)->is_taking)
        return false;
    unlogged_of(self)->is_taking = false;
    return true;
}
