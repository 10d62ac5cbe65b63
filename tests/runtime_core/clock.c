#include "stage.h"

TestSuite(virtual_clock, .init = stage_start, .timeout = 60);

Test(virtual_clock, jumps_to_the_next_deadline_when_all_wait)
{
    cr_assert_eq(stage_sleep(this_thread, 3600 * SECOND), WAIT_TIMED_OUT);
    cr_assert(now() > 3600 * SECOND && now() < 3600 * SECOND + MILLISECOND);
    cr_assert_lt(clock_read(CLOCK_THREAD_CPUTIME_ID), MICROSECOND);
    cr_assert_eq(clock_idle_time() + clock_read(CLOCK_PROCESS_CPUTIME_ID), now());
}

static void sleep_by_rank(struct thread *self)
{
    stage_sleep(self, (10 - self->index) * SECOND);
    stage_mark(self);
}

Test(virtual_clock, sleepers_wake_in_the_order_of_their_deadlines)
{
    for (int i = 0; i < 3; i++)
        stage_spawn(sleep_by_rank);
    cr_assert_str_eq(stage_finish(), "dcb");
}

Test(virtual_clock, absolute_deadlines_follow_their_own_clock)
{
    shared->settings.realtime = 1000 * SECOND;
    clock_advance(this_thread, 5 * SECOND);
    cr_assert_eq(clock_deadline(CLOCK_REALTIME, true, 1007 * SECOND), 7 * SECOND);
    cr_assert_eq(clock_deadline(CLOCK_MONOTONIC, true, MONOTONIC_START + 7 * SECOND), 7 * SECOND);
    cr_assert_eq(clock_deadline(CLOCK_MONOTONIC, false, 7 * SECOND), 12 * SECOND);
    cr_assert_eq(clock_deadline(CLOCK_REALTIME, true, 0), now());
}

Test(virtual_clock, the_longest_time_is_for_ever)
{
    const uint64_t longest = from_timespec(&(struct timespec){INT64_MAX, 999999999});
    cr_assert_eq(clock_deadline(CLOCK_MONOTONIC, false, longest), TIME_NEVER);
}

static void sleep_a_second(struct thread *self)
{
    stage_sleep(self, SECOND);
}

Test(virtual_clock, busy_threads_move_it_only_after_a_while_and_never_past_a_deadline)
{
    const struct thread *sleeper = stage_spawn(sleep_a_second);
    schedule_give_way(this_thread, 0);
    const uint64_t deadline = sleeper->deadline;
    clock_charge(this_thread, 50 * MILLISECOND);
    cr_assert_lt(now(), MICROSECOND);
    clock_charge(this_thread, 10 * SECOND);
    cr_assert_eq(now(), deadline);
    cr_assert_eq(record_of(sleeper)->state, THREAD_RUNNABLE);
}
