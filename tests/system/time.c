/* The virtual clock. Its cases sleep for hours, so each run's time limit shows that it works. */
#include "calls_cases.h"

Test(virtual_time, timers_keep_their_meaning)
{
    assert_real_cases_pass("time_virtual");
}

Test(virtual_time, every_clock_is_virtual)
{
    assert_virtual_cases_pass("time_virtual");
}

Test(virtual_time, a_sleeper_can_wake_late)
{
    assert_case_fails("time_virtual", "sleep_stands_in_for_join", "signal");
}

Test(virtual_time, a_preempted_thread_can_lose_to_a_sleeper)
{
    assert_case_fails("time_virtual", "counts_on_being_first", "deadlock");
}

Test(virtual_time, a_ticking_timer_hides_no_deadlock)
{
    assert_case_fails("time_virtual", "ticks_hide_no_deadlock", "deadlock");
}
