#include "idle.h"

#include "deadlines.h"
#include "housekeeping.h"
#include "runtime/base/upcalls.h"
#include "runtime/core/clock.h"
#include "runtime/core/ending.h"
#include "runtime/core/lifetime.h"
#include "runtime/core/timers.h"
#include "runtime/core/turn.h"
#include "runtime/core/wait.h"

enum {
    /* Naps on the outside start at Linux's timer slack, below which a sleep is no shorter, and
     * double. An answer is noticed at most one nap late, so they stop at the keeper's own period.
     */
    SHORTEST_NAP = 50 * MICROSECOND,
    LONGEST_NAP = 2 * MILLISECOND,
    /* No real wait ends exactly on time, and code that rounds its timeouts down counts on that. */
    WAKING_TIME = 2 * MICROSECOND,
    /* What a jump of the clock costs, in steps, so that sleeping for ever is a livelock too. */
    JUMP_EFFORT = 10,
    /* More than the effort that spinners use between two naps. They are given it back, as waiting
     * for the outside is no livelock however long it takes. */
    SPIN_EFFORT_PER_NAP = 1024
};

static bool outside_may_act(void)
{
    if (world->unscheduled.length || world->outsiders)
        return true;
    if (world->any_outside)
        LIST_FOR_EACH (thread, &world->watching, LINK_QUEUE)
            if (thread->outside)
                return true;
    return false;
}

static void look_outside(struct thread *self)
{
    lifetime_check_outsiders(self);
    wait_look(self, CHANNEL_OUTSIDE);
    schedule_admit_unscheduled();
}

void idle_look_around(struct thread *self)
{
    if (!outside_may_act())
        return;
    const uint64_t before = clock_real();
    turn_nap(turn_requests(), SHORTEST_NAP);
    shared->totals.effort -= least(shared->totals.effort, SPIN_EFFORT_PER_NAP);
    schedule_note_write();
    clock_advance(self, clock_real() - before);
    look_outside(self);
}

static void pass_idle_time(struct thread *self, uint64_t time)
{
    timers_pause_cpu(time);
    clock_pass_idle(self, time);
}

static void wait_in_real_time(struct thread *self, uint64_t deadline, uint64_t nap)
{
    const uint64_t effort = shared->totals.effort, before = clock_real();
    const uint32_t requests = turn_requests();
    look_outside(self);
    if (world->runnable.length)
        return;
    const uint64_t left = time_until(deadline);
    turn_nap(requests, least(nap, left) + 1);
    look_outside(self);
    shared->totals.effort = effort;
    pass_idle_time(self, least(clock_real() - before, left));
}

void idle_until_runnable(struct thread *self)
{
    runtime_mask(self);
    timers_forget_futility();
    /* Some changes, such as a file event, come with no call that says so. */
    wait_look_for_work(self);
    if (!world->runnable.length)
        upcalls.let_data_settle(self);
    for (uint64_t nap = SHORTEST_NAP; !world->runnable.length; nap = least(2 * nap, LONGEST_NAP)) {
        if (shared->totals.ending == ENDING_TIMEOUT)
            run_end(self, ENDING_TIMEOUT);
        const uint64_t deadline = housekeeping_deadline(deadlines_first(true));
        if (outside_may_act() && schedule_any_stalled() && deadline != TIME_NEVER) {
            /* An injected pause takes no real time: it is as if the outside had paused too. */
            look_outside(self);
            if (!world->runnable.length)
                pass_idle_time(self, time_until(deadline));
        } else if (outside_may_act() || (deadline == TIME_NEVER && world->watches_real_files &&
                                         world->watching.length)) {
            wait_in_real_time(self, deadline, nap);
        } else if (deadline != TIME_NEVER) {
            shared->totals.effort += JUMP_EFFORT;
            pass_idle_time(self, time_until(deadline) + WAKING_TIME);
        } else {
            look_outside(self);
            if (!world->runnable.length)
                run_end(self, ENDING_DEADLOCK);
        }
    }
}
