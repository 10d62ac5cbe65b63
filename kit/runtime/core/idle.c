#include "idle.h"

#include "clock.h"
#include "ending.h"
#include "lifetime.h"
#include "timers.h"
#include "turn.h"
#include "wait.h"

enum {
    SHORTEST_NAP = 50 * MICROSECOND,
    LONGEST_NAP = 2 * MILLISECOND,
    /* TCP's timers start at 200 ms. Nothing can be asked of a socket that has been closed. */
    CLOSED_SETTLING_TIME = 500 * MILLISECOND,
    LONGEST_SETTLING_TIME = 2 * SECOND,
    /* No real wait ends exactly on time, and code that rounds its timeouts down counts on that. */
    WAKING_TIME = 2 * MICROSECOND,
    /* What a jump of the clock costs, in steps. */
    JUMP_EFFORT = 10
};

void idle_admit_unscheduled(void)
{
    if (!world->loose.length)
        return;
    LIST_FOR_EACH (thread, &world->loose, LINK_QUEUE)
        if (__atomic_exchange_n(&thread->returned, 0, __ATOMIC_SEQ_CST))
            schedule_ready(thread);
}

static bool outside_may_act(void)
{
    if (world->loose.length || world->outsiders)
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
    idle_admit_unscheduled();
}

void idle_look_around(struct thread *self)
{
    if (!outside_may_act())
        return;
    /* A spinner that waits for the outside makes no headway by using up its effort. */
    const uint64_t before = clock_real();
    futex_sleep(&world->returned, world->returned, SHORTEST_NAP);
    shared->totals.real_waits++;
    shared->totals.effort -= least(shared->totals.effort, 1024);
    world->still_turns = 0;
    clock_advance(self, clock_real() - before);
    look_outside(self);
}

static void pass_idle_time(struct thread *self, uint64_t time)
{
    world->idle_time += time;
    world->busy_quanta = world->caught_up = 0;
    timers_pause_cpu(time);
    clock_pass(self, time);
}

static void wait_in_real_time(struct thread *self, uint64_t deadline, uint64_t nap)
{
    const uint64_t effort = shared->totals.effort, before = clock_real();
    const uint32_t returned = __atomic_load_n(&world->returned, __ATOMIC_SEQ_CST);
    look_outside(self);
    if (world->runnable.length)
        return;
    const uint64_t left = deadline - least(deadline, now());
    futex_sleep(&world->returned, returned, least(nap, left) + 1);
    shared->totals.real_waits++;
    look_outside(self);
    shared->totals.effort = effort;
    pass_idle_time(self, least(clock_real() - before, left));
}

static uint64_t settling_time(const struct backlog *backlog)
{
    if (backlog->moving)
        return LONGEST_SETTLING_TIME;
    return backlog->sockets > backlog->seen + backlog->ended ? CLOSED_SETTLING_TIME : 0;
}

static void let_data_settle(struct thread *self)
{
    struct backlog *backlog = &world->backlog;
    const uint64_t effort = shared->totals.effort, start = clock_real();
    for (;;) {
        backlog->seen = backlog->moving = 0;
        wait_look(self, CHANNEL_OUTSIDE);
        shared->totals.effort = effort;
        const uint64_t waited = clock_real() - start;
        if (world->runnable.length || waited >= time_until(clock_next_idle_deadline()))
            return;
        if (waited >= settling_time(backlog))
            break;
        futex_sleep(&world->returned, world->returned, LONGEST_NAP);
        shared->totals.real_waits++;
    }
    *backlog = (struct backlog){.sockets = backlog->seen};
}

void idle_until_runnable(struct thread *self)
{
    runtime_mask(self);
    timers_forget_futility();
    /* Some changes, such as a file event, come with no call that says so. */
    wait_look(self, CHANNEL_ALL);
    if (world->backlog.sockets && world->watching.length && !world->runnable.length)
        let_data_settle(self);
    for (uint64_t nap = SHORTEST_NAP; !world->runnable.length; nap = least(2 * nap, LONGEST_NAP)) {
        if (shared->totals.ending == ENDING_TIMEOUT)
            run_end(self, ENDING_TIMEOUT);
        const uint64_t deadline = clock_next_idle_deadline();
        if (outside_may_act() && world->stalled && deadline != TIME_NEVER) {
            /* An injected pause costs no real time: the outside seems to share it. */
            look_outside(self);
            if (!world->runnable.length)
                pass_idle_time(self, time_until(deadline));
        } else if (outside_may_act()) {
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
