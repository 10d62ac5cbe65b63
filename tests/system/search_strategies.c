/* What each strategy is for, and what the shrinker promises. */
#include "support/support.h"

#define SHAPE(...) "--", target_path("search_shapes"), __VA_ARGS__

Test(search_strategies, the_first_run_finds_a_gap_in_two_hundred_like_threads)
{
    const struct outcome *outcome = assert_found("signal", "--runs", "1", SHAPE("crowd"));
    cr_assert_eq(result_integer(outcome, "interventions"), 1, "%s", outcome->description);
    assert_replays(finding_of(outcome), 5);
    assert_passes("--runs", "30", SHAPE("crowd", "fixed"));
}

Test(search_strategies, reversal_holds_like_threads_as_one)
{
    assert_found("signal", "--strategy", "reverse", "--no-shrink", "--runs", "40", SHAPE("crowd"));
}

Test(search_strategies, lingering_opens_several_windows_in_one_run)
{
#define LINGER "--strategy", "shallow", "--strategy", "linger", "--no-shrink", "--runs", "60", "--"
    assert_found("signal", LINGER, built_path("repros/catalog/freelist_aba"));
    assert_passes(LINGER, built_path("repros/catalog/freelist_aba-fixed"));
}

Test(search_strategies, the_first_run_already_has_faults)
{
#define FIRST_RUN "--inject", "all", "--no-shrink", "--runs", "1", "--"
    assert_found("signal", FIRST_RUN, built_path("repros/catalog/sem_wait_eintr_taken_as_done"));
    assert_passes(FIRST_RUN, built_path("repros/catalog/sem_wait_eintr_taken_as_done-fixed"));
}

Test(search_strategies, no_spurious_wakeup_hides_a_lost_one_in_the_first_run)
{
    for (int seed = 1; seed <= 4; seed++)
        assert_found("deadlock", "--seed", formatted("%d", seed), "--no-shrink", "--runs", "1",
                     SHAPE("missed"));
}

Test(search_strategies, branching_reaches_a_bug_of_many_steps)
{
    assert_found("signal", "--strategy", "sample", "--strategy", "branch", "--no-shrink", "--runs",
                 "3000", SHAPE("rally"));
    assert_passes("--runs", "1000", SHAPE("rally", "fixed"));
}

Test(search_strategies, no_strategy_keeps_a_correct_back_off_going_for_ever)
{
    assert_passes("--runs", "3000", SHAPE("backoff"));
}

Test(search_strategies, polling_for_a_stalled_thread_is_no_livelock)
{
    assert_passes("--inject", "stall", "--strategy", "faults", "--runs", "60", SHAPE("poll"));
}

Test(search_strategies, a_value_shrinks_to_the_least_that_fails)
{
    const char *finding = finding_of(assert_found("signal", "--runs", "200", SHAPE("size")));
    json_t *saved = json_load_file(formatted("%s/finding.json", finding), 0, NULL);
    json_t *schedule = json_object_get(saved, "schedule");
    cr_assert_eq(json_array_size(schedule), 1);
    cr_assert_eq(json_integer_value(json_object_get(json_array_get(schedule, 0), "value")), 4321);
    json_decref(saved);
    assert_passes("--runs", "200", SHAPE("size", "fixed"));
}

Test(search_strategies, a_sampled_schedule_shrinks_to_a_few_holds)
{
    const char *program = built_path("repros/catalog/freelist_aba");
    for (int seed = 1; seed <= 3; seed++) {
        const char *number = formatted("%d", seed);
#define SAMPLED "--seed", number, "--strategy", "sample", "--runs", "2000", "--", program
        const struct outcome *raw = assert_found("signal", "--no-shrink", SAMPLED);
        const struct outcome *shrunk = assert_found("signal", SAMPLED);
        cr_assert_lt(result_integer(shrunk, "interventions"), result_integer(raw, "interventions"));
        cr_assert_leq(result_integer(shrunk, "interventions"), 6, "%s", shrunk->description);
        assert_replays(finding_of(shrunk), 5);
    }
}

Test(search_strategies, one_seed_gives_one_search)
{
#define RALLY "--no-shrink", "--runs", "20000", SHAPE("rally")
    const int64_t runs = result_integer(assert_found("signal", RALLY), "runs");
    cr_assert_eq(result_integer(assert_found("signal", RALLY), "runs"), runs);
}

Test(search_strategies, an_unknown_strategy_is_refused)
{
    assert_refused(SEARCH("--strategy", "luck", SHAPE("crowd")), "no strategy named 'luck'");
}
