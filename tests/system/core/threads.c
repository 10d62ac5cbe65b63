/* Threads of every making are scheduled, and neither ended nor busy ones get in the way. */
#include "system/calls_cases.h"

#define ONE_RUN(name) \
    SEARCH("--runs", "1", "--timeout", "60s", "--", target_path("core/threads"), name)

Test(threads, those_made_without_libc_are_scheduled)
{
    assert_real_cases_pass("core/threads");
    assert_case_fails("core/threads", "bare_threads_race", "signal");
}

Test(threads, a_sleeper_wakes_beside_busy_ones)
{
    assert_lacks(require_pass(ONE_RUN("sleeps_beside_hand_overs"))->err, "real time");
    assert_lacks(require_pass(ONE_RUN("sleeps_beside_calls"))->err, "real time");
}

Test(threads, work_that_goes_on_until_some_time_has_passed_comes_to_an_end)
{
    assert_passes("--runs", "1", "--timeout", "2s", "--", target_path("core/threads"),
                  "hands_over_until_time_is_up");
}

Test(threads, one_that_retries_for_memory_gives_way)
{
    require_pass(SEARCH("--runs", "1", "--strategy", "shallow", "--no-inject", "all", "--",
                        target_path("core/threads"), "retries_until_there_is_memory"));
}

Test(threads, ended_ones_use_up_no_limit)
{
    require_pass(ONE_RUN("many_short_threads"));
}

Test(threads, a_crowd_of_blocked_processes_loses_no_wakeup_and_hides_no_hang)
{
    assert_passes("--runs", "6", "--", target_path("core/threads"), "wakes_a_crowd");
    assert_found("deadlock", "--runs", "1", "--no-shrink", "--", target_path("core/threads"),
                 "forgets_one_of_a_crowd");
}
