/* Preemption points, and the work between them. */
#include "internal.h"

#include "runtime/core/choice.h"
#include "runtime/core/clock.h"
#include "runtime/core/ending.h"
#include "runtime/core/guests.h"
#include "runtime/core/injection.h"

enum {
    /* What it takes Linux to put a thread to sleep and wake it, with cores to spare. */
    BLOCKING_NANOSECONDS = 5 * MICROSECOND,
    PARKING_NANOSECONDS = 200, /* the same for Go and a goroutine */
    /* A thread that does this many things with no point among them may be in an endless loop. From
     * then on, every QUANTUM_STEPS of them are a quantum. */
    UNLOGGED_PATIENCE = 200000
};

static void end_quantum(struct thread *self)
{
    if (shared->totals.ending == ENDING_TIMEOUT)
        run_end(self, ENDING_TIMEOUT);
    clock_keep_up(self);
    schedule_admit_unscheduled();
    world->awaits_carrier = true;
    scheduler->must_switch = true;
}

/* Others may poll for a stalled thread in a way that does not look like a spin. At the usual pace
 * they would reach the livelock limit before the stall ends, so after a while each step is slow. */
static uint64_t step_time(void)
{
    const bool polls = scheduler->stalled && work_done() - scheduler->stall_work > QUANTUM_STEPS;
    return polls ? least(MILLISECOND, time_until(clock_next_deadline()) + STEP_NANOSECONDS)
                 : STEP_NANOSECONDS;
}

struct visit *points_arrive(struct thread *self, const struct step *step, enum aspect aspect)
{
    if (self->unlogged_locks)
        hot_locks_log(self);
    struct thread_record *record = record_of(self);
    record->site = site_with_aspect(step->site, aspect);
    record->operation = step->operation;
    record->object = step->object;
    if (shared->totals.effort > shared->plan.effort_limit)
        run_end(self, ENDING_LIVELOCK);
    clock_advance(self, step_time());
    if (++scheduler->quantum > QUANTUM_STEPS)
        end_quantum(self);
    return visit_count(self, record->site, step->operation);
}

void points_depart(struct thread *self, const struct step *step, const struct visit *visit)
{
    event_log(self, visit, step->object, step->extent);
    if (world->held.length)
        holds_release_at(visit);
}

/* The model of the kernel goes by the carrier's own record. */
static __attribute__((noinline)) struct thread *
hand_to_guest(struct thread *self, const struct step *step, enum aspect aspect)
{
    schedule_unlogged_wait(self, step);
    record_of(self)->site = site_with_aspect(step->site, aspect);
    record_of(actor_of(self))->state = aspect == ASPECT_BLOCK ? THREAD_BLOCKED : THREAD_RUNNABLE;
    return actor_of(self);
}

void schedule_log(struct thread *self, const struct step *step, enum aspect aspect)
{
    points_depart(self, step,
                  visit_count(self, site_with_aspect(step->site, aspect), step->operation));
}

void schedule_charge(struct thread *self, uint32_t steps)
{
    shared->totals.effort += steps;
    scheduler->quantum += steps;
    scheduler->extra_work += steps;
    clock_advance(self, (uint64_t)steps * STEP_NANOSECONDS);
}

void schedule_unlogged_work(struct thread *self)
{
    if (scheduler->unlogged_step != shared->totals.steps) {
        scheduler->unlogged_step = shared->totals.steps;
        scheduler->unlogged = 0;
    }
    if (!run_has_begun() || ++scheduler->unlogged < UNLOGGED_PATIENCE ||
        scheduler->unlogged % QUANTUM_STEPS != 0)
        return;
    schedule_charge(self, QUANTUM_STEPS);
    end_quantum(self);
    schedule_go_last(self);
    scheduler->unlogged_step = shared->totals.steps; /* the others' steps do not end its loop */
}

struct visit *schedule_controlled_point(struct thread *self, const struct step *step,
                                        enum aspect aspect)
{
    if (self->role == ROLE_CARRIER)
        self = hand_to_guest(self, step, aspect);
    struct visit *visit = points_arrive(self, step, aspect);
    const bool contested = world->runnable.length + world->held.length > 0;
    /* A thread that is about to take a signal goes straight on to its handler. */
    if (process_of(self)->taker != self->index + 1) {
        struct fired choice;
        visit->contested += contested && choice_is_searching();
        const bool intervened =
            contested && choose(visit, &choice) && queue_intervene(self, &choice);
        if (!intervened && scheduler->must_switch)
            schedule_go_last(self);
    }
    points_depart(self, step, visit);
    return visit;
}

void schedule_last_point(struct thread *self, const struct step *step)
{
    if (self->role == ROLE_CARRIER)
        self = hand_to_guest(self, step, ASPECT_BLOCK);
    clock_charge(self, self->role == ROLE_GUEST ? PARKING_NANOSECONDS : BLOCKING_NANOSECONDS);
    struct visit *visit = points_arrive(self, step, ASPECT_BLOCK);
    const bool contested = world->runnable.length + world->held.length > 1;
    visit->contested += contested && choice_is_searching();
    habits_note_block(self, step);
    scheduler->idle_turns = 0;
    record_of(self)->spinning = false;
    points_depart(self, step, visit);
    struct fired choice;
    if (contested && choose(visit, &choice) && choice.intervention.action == ACTION_SWITCH)
        queue_take_switch(&choice, true);
}

void schedule_unlogged_wait(struct thread *self, const struct step *step)
{
    struct thread_record *record = record_of(self);
    record->site = site_with_aspect(step->site, ASPECT_BLOCK);
    record->operation = step->operation;
    record->object = step->object;
    record->spinning = false;
}
