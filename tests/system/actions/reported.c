/* A runtime that jostle does not know reports its actions through jostle.h. */
#include "support/scripts.h"

#define TOY(mode) "--runs", "30", "--", target_path("actions/toy_runtime"), mode

Test(actions, a_race_is_told_by_its_lines_and_variable)
{
    const struct outcome *found = assert_found("exit", TOY("race"));
    assert_replays(finding_of(found), 3);
    assert_contains(report_of(found), "`total` at toy.script:3");
    assert_contains(report_of(found), "toy.script:4");
    assert_passes(TOY("guarded"));
}

Test(actions, a_cycle_is_told_with_the_owners_of_its_locks)
{
    const char *report = report_of(assert_found("deadlock", TOY("cycle")));
    assert_contains(report, "waits for `right` at toy.script:2, which T3 holds");
    assert_contains(report, "waits for `left` at toy.script:2, which T2 holds");
}
