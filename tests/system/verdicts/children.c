/* A child's crash is a failure if some schedule avoids it. */
#include "verdicts.h"

Test(children, a_crash_in_some_schedules_is_a_failure)
{
    static const char *const cases[] = {"child_seldom_crashes", "child_usually_crashes",
                                        "child_crashes_after_a_death_test",
                                        "worker_crashes_before_it_is_stopped"};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const struct outcome *outcome = assert_found("signal", "--runs", "100", ENDING(cases[i]));
        assert_contains(outcome->err, "use_published");
        assert_replays(finding_of(outcome), 2);
    }
}

Test(children, a_crash_that_is_meant_is_not_even_a_warning)
{
    static const char *const cases[] = {"death_test_is_cut_short", "death_test_is_not_waited_for",
                                        "either_child_takes_the_fatal_job",
                                        "slow_child_is_aborted_by_its_parent"};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_lacks(assert_passes("--runs", "50", ENDING(cases[i]))->err, "warning");
}

Test(children, nor_is_a_signal_of_normal_life)
{
    assert_lacks(assert_passes("--runs", "20", SCRIPT("seq 3 | true"))->err, "warning");
}
