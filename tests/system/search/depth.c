/* Bugs that need several orderings, or a fault at one moment. */
#include "support/support.h"

#define DEEP(...) "--", target_path("search/deep"), __VA_ARGS__

Test(search_depth, five_orderings_cost_their_sum)
{
    assert_replays(
        finding_of(assert_found("signal", "--no-shrink", "--runs", "3000", DEEP("epoch"))), 3);
    assert_passes("--runs", "500", DEEP("epoch", "fixed"));
}

Test(search_depth, a_fault_is_aimed_at_a_window)
{
    assert_found("signal", "--inject", "fail:call=fsync", "--no-shrink", "--runs", "100",
                 DEEP("window"));
    assert_passes("--inject", "fail:call=fsync", "--runs", "100", DEEP("window", "fixed"));
}
