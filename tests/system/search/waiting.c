/* Waiting, and work that no other thread can see, take few points and hide no race. */
#include "support/support.h"

#define IDLERS(...) "--", target_path("search/idlers"), __VA_ARGS__

static void assert_finds_lost_wakeup(const char *mode)
{
    assert_replays(finding_of(assert_found("deadlock", "--no-shrink", "--no-inject", "all",
                                           "--runs", "400", IDLERS(mode))),
                   3);
    assert_passes("--runs", "60", IDLERS(mode, "fixed"));
}

Test(waiting, a_hold_outlasts_a_spin_that_yields)
{
    assert_finds_lost_wakeup("yield");
}

Test(waiting, a_hold_outlasts_a_spin_that_pauses)
{
    assert_finds_lost_wakeup("pause");
}

Test(waiting, a_hold_outlasts_a_loop_that_only_reads_the_clock)
{
    assert_finds_lost_wakeup("bare");
}

Test(waiting, a_hold_does_not_outlast_a_spin_that_has_never_run_out)
{
    assert_passes("--no-inject", "all", "--runs", "300", IDLERS("prompt"));
}

Test(waiting, a_lock_that_was_passed_over_is_still_in_the_story)
{
    const char *target = target_path("search/hot_locks");
    const struct outcome *outcome = assert_found("deadlock", "--runs", "20", "--", target);
    assert_contains(outcome->err, "the line that the story must name");
    json_t *saved = json_load_file(formatted("%s/timeline.json", finding_of(outcome)), 0, NULL);
    const size_t events = json_array_size(json_object_get(saved, "events"));
    json_decref(saved);
    cr_assert(events > 0 && events < 20000, "%zu", events);
    assert_passes("--runs", "20", "--", target, "fixed");
}
