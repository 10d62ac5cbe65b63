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

Test(node, memory_that_is_shared_without_atomics_is_inconclusive)
{
    assert_refused(SEARCH("--runs", "2", "--", "node", script(), "plain", "buggy"),
                   "never through Atomics");
}
