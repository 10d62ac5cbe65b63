/* An endless run fails, and a long one does not. */
#include "verdicts.h"

Test(hangs, a_state_that_repeats_is_a_livelock_with_no_time_limit)
{
    static const char *const cases[] = {"two_poll", "tries_lock"};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_found("livelock", "--timeout", "0", "--no-shrink", "--runs", "100", LOOP(cases[i]));
}

/* Each goes far past the step limit, in a run that only a delay leads to. */
Test(hangs, a_long_path_is_no_livelock)
{
    static const char *const cases[][2] = {{"counts_in_a_register", "200000"},
                                           {"counts_between_locks", "500000"},
                                           {"counts_on_the_heap", "500000"},
                                           {"ping_pong", "20000"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_lacks(assert_passes("--runs", "6", LOOP(cases[i][0], cases[i][1]))->err, " 0 delay");
}

Test(hangs, the_default_delays_add_up_to_a_tenth_of_a_second)
{
    assert_passes("--runs", "20", LOOP("delays_stay_short"));
}
