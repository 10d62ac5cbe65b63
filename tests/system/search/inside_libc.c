/* Sites inside libc. */
#include "support/support.h"

#define RACE(...) "--", target_path("search/inside_libc"), __VA_ARGS__

Test(inside_libc, unguarded_state_is_found_by_default)
{
    static const char *const states[] = {"environment", "time", "tokens", "stream"};
    for (size_t i = 0; i < G_N_ELEMENTS(states); i++) {
        assert_replays(
            finding_of(assert_found("signal", "--no-shrink", "--runs", "150", RACE(states[i]))), 2);
        assert_passes("--runs", "30", RACE(states[i], "fixed"));
    }
}

Test(inside_libc, a_filter_arms_its_locks_too)
{
    assert_passes("--sites", "+libc.so*", "--runs", "60", RACE("environment", "fixed"));
    assert_passes("--sites", "libc.so*:pthread_mutex_*", "--runs", "20", RACE("time", "fixed"));
}
