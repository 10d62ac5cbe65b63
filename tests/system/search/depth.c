/* Bugs that need several orderings, or a fault at one moment. */
#include "support/support.h"

#define DEEP(...) "--", target_path("search/deep"), __VA_ARGS__

static size_t schedule_length(const char *finding)
{
    json_t *saved = json_load_file(formatted("%s/finding.json", finding), 0, NULL);
    const size_t length = json_array_size(json_object_get(saved, "schedule"));
    json_decref(saved);
    return length;
}

Test(search_depth, five_orderings_cost_their_sum)
{
    assert_replays(
        finding_of(assert_found("signal", "--no-shrink", "--runs", "3000", DEEP("epoch"))), 3);
    assert_passes("--runs", "500", DEEP("epoch", "fixed"));
}

Test(search_depth, a_long_schedule_shrinks_to_what_mattered_in_its_last_round)
{
    const char *finding = finding_of(assert_found("signal", "--strategy", "sample", "--no-shrink",
                                                  "--runs", "2000", DEEP("last")));
    cr_assert_gt(schedule_length(finding), 50);
    assert_status(JOSTLE("shrink", finding), 0);
    cr_assert_leq(schedule_length(finding), 3);
    assert_replays(finding, 3);
}

Test(search_depth, a_fault_is_aimed_at_a_window)
{
    assert_found("signal", "--inject", "fail:call=fsync", "--no-shrink", "--runs", "100",
                 DEEP("window"));
    assert_passes("--inject", "fail:call=fsync", "--runs", "100", DEEP("window", "fixed"));
}

Test(search_depth, a_delay_reverses_a_conflict_across_a_sleep)
{
#define SLEEPER "--", target_path("search/sleeper")
    const char *finding = finding_of(assert_found("signal", "--runs", "12", SLEEPER));
    cr_assert_eq(schedule_length(finding), 1);
    assert_replays(finding, 3);
    assert_passes("--runs", "40", "--no-inject", "delay", SLEEPER);
    assert_passes("--runs", "40", SLEEPER, "fixed");
}

Test(search_depth, a_stall_that_ends_at_a_deadline_races_with_the_timeout)
{
#define TIED "--inject", "stall", "--strategy", "stagger", "--strategy", "deadline", "--runs", "20"
    const char *program = built_path("repros/catalog/idle_timeout_strands_job");
    const struct outcome *found = assert_found("deadlock", TIED, "--no-shrink", "--", program);
    cr_assert(strstr(found->err, "stalls for 3000 ms"), "%s", found->description);
    assert_replays(finding_of(found), 3);
    assert_passes(TIED, "--", formatted("%s-fixed", program));
}

static long parker_prints(const char *mode)
{
    const struct outcome *outcome = JOSTLE("once", "--seed", "1", "--no-inject", "all", "--",
                                           target_path("search/parker"), mode);
    assert_status(outcome, 0);
    return strtol(outcome->out, NULL, 10);
}

Test(search_depth, a_wait_for_the_clock_leaps_and_a_counted_one_does_not)
{
    cr_assert_eq(parker_prints("clock"), 2);
    const long threads = parker_prints("threads"), counted = parker_prints("count");
    cr_assert(threads > 256 && threads < 3000, "%ld", threads);
    cr_assert(counted > 0 && counted < 500, "%ld", counted);
}
