/* jostle.h's helpers for tests. */
#include "support/support.h"

#define ON(scenario) "--runs", "200", "--", target_path("marks_helpers"), scenario

Test(marks, a_named_point_needs_no_memory_sites)
{
    assert_replays(finding_of(assert_found("exit", "--sites", "-marks_helpers", ON("point"))), 10);
}

Test(marks, a_choice_is_shrunk_to_the_least_that_fails)
{
    const struct outcome *found = assert_found("exit", ON("choice"));
    assert_contains(JOSTLE("report", finding_of(found))->out, "37");
    assert_replays(finding_of(found), 10);
}

Test(marks, a_goal_must_be_reached)
{
    assert_passes(ON("reachable"));
    assert_refused(SEARCH(ON("unreachable")), "a large size");
}

Test(marks, nothing_is_searched_before_the_start)
{
    assert_passes(ON("before-start"));
}

Test(marks, they_work_however_the_test_is_built)
{
    const char *const builds[] = {"cc -std=c99 -pedantic", "c++ -x c++", "cc -fno-pie -no-pie",
                                  "clang -fno-pie -no-pie"};
    for (size_t i = 0; i < G_N_ELEMENTS(builds); i++) {
        assert_status(
            SHELL(formatted("%s -Wall -Werror -pthread -I'%s' '%s' -o test; ./test choice",
                            builds[i], source_path("kit/include"),
                            source_path("tests/targets/marks_helpers.c"))),
            0);
        assert_found("exit", "--runs", "200", "--", "./test", "choice");
    }
}
