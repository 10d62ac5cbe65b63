/* Who runs next.
 *
 * By default a thread keeps the turn until it blocks, spins or has used its quantum, and the rest
 * wait first in, first out. Interventions change that at preemption points. All of this is for the
 * thread that has the turn, inside the runtime. */
#ifndef JOSTLE_SCHEDULER_H
#define JOSTLE_SCHEDULER_H

#include "state.h"

/* A preemption point: other threads may run before it returns. NULL before the run has begun. */
struct visit *schedule_point(struct thread *self, const struct step *step, enum aspect aspect);

/* The thread has done work worth this many steps without reaching a point. */
void schedule_charge(struct thread *self, uint32_t steps);

/* The same at a call, where injectors get a say as well. */
void schedule_call_point(struct thread *self, const struct step *step, enum aspect aspect);

/* Notes that the thread is about to block or end, and chooses who follows it. */
void schedule_last_point(struct thread *self, const struct step *step);

/* The thread is spinning: lets the others run. `cost` is one iteration's real nanoseconds. */
void schedule_give_way(struct thread *self, uint64_t cost);

/* The same for several iterations at once. */
void schedule_spin(struct thread *self, uint64_t cost, uint32_t turns);

/* Puts a thread at the back of the queue. */
void schedule_ready(struct thread *thread);

/* Takes the thread to run next off the queue. When none can run, it ends holds, lets time pass
 * and waits on the outside, or ends the run as a deadlock. */
struct thread *schedule_pick(struct thread *self);

/* Before a thread unblocks its signals: lets the one for which a signal is meant go first. */
void schedule_admit_taker(struct thread *self);

/* How far the run has got, in steps. Unlike the run's effort it is the same however the run was
 * started, so the order of threads may depend on it. */
static inline uint64_t work_done(void)
{
    return shared->totals.steps + world->extra_work;
}

#endif
