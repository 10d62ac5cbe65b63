#include "stage.h"

TestSuite(wait, .init = stage_start, .timeout = 60);

enum { ONE_PIPE = 100, OTHER_PIPE = 101 };

static bool has_data;
static unsigned looks;
static enum wait_outcome outcome;

static bool is_ready(struct wait *wait)
{
    (void)wait;
    looks++;
    return has_data;
}

static void watch(struct thread *self, uint64_t channel, uint64_t deadline)
{
    outcome = wait_block(self, &(struct wait){.deadline = deadline,
                                              .queue = &world->watching,
                                              .key = channel,
                                              .ready = is_ready});
    stage_mark(self);
}

static void watch_one_pipe(struct thread *self)
{
    watch(self, ONE_PIPE, TIME_NEVER);
}

static void watch_for_a_second(struct thread *self)
{
    watch(self, ONE_PIPE, SECOND);
}

static struct thread *start_blocked(void (*body)(struct thread *self))
{
    struct thread *thread = stage_spawn(body);
    schedule_give_way(this_thread, 0);
    cr_assert_eq(record_of(thread)->state, THREAD_BLOCKED);
    return thread;
}

Test(wait, a_change_wakes_those_that_are_ready_in_the_order_they_blocked)
{
    start_blocked(watch_one_pipe);
    start_blocked(watch_one_pipe);
    wait_look(this_thread, ONE_PIPE);
    cr_assert_eq(world->runnable.length, 0);
    has_data = true;
    wait_look(this_thread, ONE_PIPE);
    cr_assert_eq(world->runnable.length, 2);
    cr_assert_str_eq(stage_finish(), "bc");
    cr_assert_eq(outcome, WAIT_WOKEN);
}

Test(wait, a_change_elsewhere_costs_no_look)
{
    start_blocked(watch_one_pipe);
    wait_look(this_thread, OTHER_PIPE);
    cr_assert_eq(looks, 0);
}

Test(wait, a_wait_that_nothing_ends_times_out)
{
    start_blocked(watch_for_a_second);
    cr_assert_str_eq(stage_finish(), "b");
    cr_assert_eq(outcome, WAIT_TIMED_OUT);
}

Test(wait, a_woken_thread_loses_its_deadline)
{
    wait_wake(start_blocked(watch_for_a_second), this_thread, WAIT_WOKEN);
    cr_assert_eq(world->timed.length + world->watching.length, 0);
    clock_advance(this_thread, 2 * SECOND);
    stage_finish();
    cr_assert_eq(outcome, WAIT_WOKEN);
}
