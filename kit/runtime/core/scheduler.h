/* Who runs next.
 *
 * By default a thread keeps the turn until it blocks, spins or has used its quantum, and the rest
 * wait first in, first out. Interventions change that at preemption points. All of this is for the
 * thread that has the turn, inside the runtime. The code is in scheduling/. */
#ifndef JOSTLE_SCHEDULER_H
#define JOSTLE_SCHEDULER_H

#include "begin.h"
#include "mode.h"

/* A preemption point: other threads may run before it returns. NULL before the run has begun. */
static inline struct visit *schedule_point(struct thread *self, const struct step *step,
                                           enum aspect aspect)
{
    return run_has_begun() ? mode.point(self, step, aspect) : NULL;
}

/* The same at a call, where injectors get a say as well. */
void schedule_call_point(struct thread *self, const struct step *step, enum aspect aspect);

/* The same for an adapter's action. Sets `fired` to the index of any
 * intervention that stops the thread. Only in controlled mode, like the next three. */
void schedule_action(struct thread *self, const struct step *step, enum aspect aspect,
                     uint32_t *fired);

/* Calls `stop`, which lets others run. At an action's point, the thread's runtime first gives up
 * its global lock. */
void schedule_aside(struct thread *self, void (*stop)(struct thread *self, void *context),
                    void *context);
void schedule_yield_aside(struct thread *self, uint64_t cost);

/* See jostle_end_slice. False, with nothing done, if no other thread is ready or held. */
bool schedule_end_slice(struct thread *self, uint64_t nanoseconds);

/* See jostle_hide_module. */
void schedule_hide_module(uint32_t module);
void schedule_show_module(uint32_t module);
bool schedule_hides(site_key site);
extern HIDDEN bool schedule_has_hidden; /* any module, ever; cheaper to ask */

/* The thread has done work worth this many steps without reaching a point. */
void schedule_charge(struct thread *self, uint32_t steps);

/* The thread has done one thing that has no point, such as a getppid or an rdtsc. If it does
 * nothing else for long, others run before this returns. Only in controlled mode. */
void schedule_unlogged_work(struct thread *self);

/* Notes that the thread is about to block or end, and chooses who follows it. */
void schedule_last_point(struct thread *self, const struct step *step);

/* In its place, for a wait that is a runtime's own affair: makes no event and no choice. */
void schedule_unlogged_wait(struct thread *self, const struct step *step);

/* The thread has spun for `turns` iterations, of `cost` real nanoseconds each: lets the others run.
 */
static inline void schedule_spin(struct thread *self, uint64_t cost, uint32_t turns)
{
    if (run_has_begun())
        mode.spin(self, cost, turns);
}

static inline void schedule_give_way(struct thread *self, uint64_t cost)
{
    schedule_spin(self, cost, 1);
}

/* The same without letting them run. Returns whether that is due. Only in controlled mode, like
 * the next two. */
bool schedule_count_spin(struct thread *self, uint64_t cost, uint32_t turns);

/* Lets all that can run go first. */
void schedule_go_last(struct thread *self);

/* Whether a pthread call that is about to be made does without its first point. If so, the second
 * says, once the call has returned, whether it does without the other too. */
bool schedule_passes_over_lock(struct thread *self, const struct step *step);
bool schedule_ends_passing_over(struct thread *self, const struct step *step, bool succeeded);

/* Logs an event that is no point. */
void schedule_log(struct thread *self, const struct step *step, enum aspect aspect);

/* Memory has been written, which may end a spin; and how many turns have been spun since. */
void schedule_note_write(void);
uint64_t schedule_still_turns(void);

/* Whether the thread has spun since this was last asked. */
bool schedule_take_spin(struct thread *self);

/* Whether it is in a spin like one that it has given up before, to sleep, with no other's doing. */
bool schedule_spin_runs_out(const struct thread *self);

/* An injector is stopping a thread for some virtual time, or has finished. */
void schedule_stall_begins(void);
void schedule_stall_ends(void);
bool schedule_any_stalled(void);

/* Queues the threads that ran without the turn and have come back for it. */
void schedule_admit_unscheduled(void);

/* Puts a thread at the back of the queue. */
void schedule_ready(struct thread *thread);

/* Takes the thread to run next off the queue. When none can run, it ends holds, lets time pass
 * and waits on the outside, or ends the run as a deadlock. */
struct thread *schedule_pick(struct thread *self);

/* Lets `other`, which can run or is held, go now. This thread follows it. */
void schedule_run_first(struct thread *self, struct thread *other);

/* Before a thread unblocks its signals: lets the one for which a signal is meant go first. */
void schedule_admit_taker(struct thread *self);

/* Whether the run has gone on for so long that it is watched for a state that repeats. */
static inline bool schedule_seeks_cycle(void)
{
    return shared->totals.effort > shared->plan.cycle_effort;
}

/* How far the run has got, in steps. Unlike the run's effort it is the same however the run was
 * started, so the order of threads may depend on it. */
uint64_t work_done(void);

/* For controlled mode's table. */
struct visit *schedule_controlled_point(struct thread *self, const struct step *step,
                                        enum aspect aspect);
void schedule_controlled_spin(struct thread *self, uint64_t cost, uint32_t turns);

#endif
