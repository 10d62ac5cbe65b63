/* What the store-buffer injector must leave alone, and what it says. litmus.c has the model. */
#include "support/support.h"

#define FENCES(way) "--runs", "100", "--", target_path("search/fences"), way

Test(store_buffer, a_missing_fence_is_found_replayed_and_named)
{
    const struct outcome *outcome = assert_found("signal", FENCES("none"));
    cr_assert_leq(result_integer(outcome, "interventions"), 3, "%s", outcome->description);
    assert_contains(outcome->err, "A full fence is missing between the write at fences.c:");
    assert_contains(outcome->err, "gets the old value");
    assert_replays(finding_of(outcome), 3);
}

Test(store_buffer, it_needs_the_injector_and_a_second_processor)
{
    assert_passes("--no-inject", "store-buffer", FENCES("none"));
    assert_passes("--cpus", "1", FENCES("none"));
}

Test(store_buffer, a_call_that_interrupts_other_processors_is_a_fence_for_them)
{
    assert_passes(FENCES("membarrier"));
    assert_passes(FENCES("mprotect"));
}

Test(store_buffer, a_store_without_a_site_never_overtakes)
{
    assert_passes(FENCES("thread-local"));
}

Test(store_buffer, a_store_to_a_frame_that_is_gone_is_not_taken_back)
{
    assert_passes("--runs", "200", "--", target_path("search/dead_frame"));
}
