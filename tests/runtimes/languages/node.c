/* Node's adapter: bugs are found and told by their JavaScript lines, and their fixes pass. */
#include "languages.h"

static const char *script(void)
{
    return source_path("tests/targets/languages/races.js");
}

static void check_case(const char *name, const char *kind)
{
    const char *finding =
        finding_of(assert_found(kind, "--runs", "30", "--", "node", script(), name, "buggy"));
    assert_cites(finding, "races.js", name);
    assert_passes("--runs", "6", "--", "node", script(), name, "fixed");
}

Test(node, a_wakeup_between_workers_is_lost)
{
    check_case("wakeup", "deadlock");
}

Test(node, the_pool_finishes_in_another_order)
{
    check_case("pool", "exit");
}

static void check_without_lines(const char *name)
{
    assert_found("exit", "--runs", "30", "--no-shrink", "--", "node", script(), name, "buggy");
    assert_passes("--runs", "3", "--", "node", script(), name, "fixed");
}

Test(node, plain_accesses_beside_atomics_are_points)
{
    check_without_lines("plain");
}

Test(node, a_loop_on_a_plain_flag_gives_way)
{
    check_without_lines("flag");
}

Test(node, webassembly_has_points_after_its_memory_has_grown)
{
    check_without_lines("assembly");
}

Test(node, memory_that_cannot_be_watched_is_inconclusive)
{
    assert_refused(SEARCH("--runs", "2", "--", "node", script(), "many", "fixed"),
                   "more than 50,000 plain accesses");
    assert_refused(SEARCH("--runs", "2", "--", "node", script(), "kernel", "fixed"),
                   "written by a system call");
}
