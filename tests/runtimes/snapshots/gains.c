/* Searches that are long enough to depend on snapshots. */
#include "support/support.h"

/* The target changes files, so each run after the first few starts from a snapshot. */
/* With all its strategies, the search would find it before it takes a snapshot. */
Test(snapshot_gains, a_race_after_the_start_up_is_found_and_replays)
{
    enum { SEEDS = 12, RUNS_BEFORE_SNAPSHOTS = 16 };
    require_namespaces();
    write_text("old/changed", "real");
    write_text("old/removed", "real");
    for (int seed = 1; seed <= SEEDS; seed++) {
        const struct outcome *outcome =
            SEARCH("--runs", "200", "--seed", formatted("%d", seed), "--strategy", "reverse",
                   "--no-shrink", "--", target_path("snapshots/settled"), "files", "late-race");
        if (outcome->status != 0 && result_integer(outcome, "runs") > RUNS_BEFORE_SNAPSHOTS) {
            assert_replays(finding_of(require_failure(outcome, "exit")), 10);
            return;
        }
    }
    cr_assert_fail("no seed found the race in a run from a snapshot");
}

Test(snapshot_gains, a_race_in_the_start_up_is_still_found)
{
    assert_found("exit", "--runs", "400", "--no-shrink", "--", target_path("snapshots/settled"),
                 "threads", "early-race");
}
