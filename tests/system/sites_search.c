/* Searches that need sites in machine code. */
#include "support/support.h"

#define RACES(name) "--", target_path("sites_races"), name

Test(sites_search, an_unlocked_increment_loses_an_update)
{
    assert_replays(finding_of(assert_found("exit", "--runs", "200", RACES("lost-update"))), 20);
    assert_passes("--runs", "300", RACES("atomic-update"));
    assert_passes("--runs", "300", RACES("spinlock"));
}

Test(sites_search, on_one_processor_an_instruction_is_never_split)
{
    assert_passes("--runs", "300", "--cpus", "1", RACES("lost-update"));
}

Test(sites_search, filters_choose_the_code)
{
    assert_passes("--runs", "200", "--sites", "-:increment", RACES("lost-update"));
    assert_passes("--runs", "200", "--sites", ":spin*", RACES("lost-update"));
    assert_found("exit", "--runs", "200", "--sites", "sites_races:incr*", RACES("lost-update"));
    assert_refused(SEARCH("--runs", "5", "--sites", ":incremant", RACES("lost-update")),
                   ":incremant");
}

Test(sites_search, a_spin_gives_way)
{
    static const char *const cases[] = {"spin",           "spin-counting",   "spin-through-call",
                                        "spin-on-worker", "spin-on-sleeper", "pause-on-sleeper",
                                        "ping-pong"};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_passes("--runs", "12", RACES(cases[i]));
}

Test(sites_search, work_is_not_taken_for_a_spin_that_hurries_the_clock)
{
    assert_passes("--runs", "8", RACES("watchdog"));
}

Test(sites_search, an_endless_spin_is_a_livelock)
{
    assert_found("livelock", "--runs", "200", RACES("spin-for-ever"));
}

Test(sites_search, a_focused_finding_replays_without_the_cache)
{
    const char *finding =
        finding_of(assert_found("signal", "--runs", "100", RACES("race-after-work")));
    assert_status(RUN("rm", "-rf", "cache"), 0);
    assert_replays(finding, 2);
}

Test(sites_search, a_fault_appears_at_the_original_instruction)
{
    assert_passes("--runs", "20", RACES("handled-fault"));
    assert_contains(assert_found("signal", "--runs", "200", RACES("null"))->err,
                    "counter = *target;");
}

Test(sites_search, exceptions_unwind_through_patched_code)
{
    assert_passes("--runs", "100", "--", target_path("sites_exceptions"));
    assert_passes("--runs", "20", "--sites", "+libstdc++*", "--", target_path("sites_exceptions"));
}

Test(sites_search, finds_the_task_ring_in_every_build)
{
    static const char *const builds[] = {"task-ring", "task-ring-clang", "task-ring-stripped"};
    for (size_t i = 0; i < G_N_ELEMENTS(builds); i++) {
        const char *ring = built_path(formatted("repros/%s", builds[i]));
        assert_replays(finding_of(assert_found(NULL, "--runs", "1000", "--no-shrink", "--", ring,
                                               "--variant", "buggy")),
                       3);
        assert_passes("--runs", "100", "--", ring, "--variant", "fixed");
    }
}

/* Enough runs for a survey and some focused runs after it. */
static void assert_usual_output(const char *command)
{
    assert_status(SHELL(formatted("seq 200000 | tr 0-4 q-u | rev > input; %s > expected; "
                                  "test -s expected",
                                  command)),
                  0);
    assert_passes("--runs", "6", "--", "sh", "-c", formatted("%s | cmp - expected", command));
}

Test(sites_search, xz_gives_its_usual_output)
{
    assert_usual_output("xz -0 -T4 --block-size=200K -c input");
}

Test(sites_search, zstd_gives_its_usual_output)
{
    assert_usual_output("zstd -T4 -B512K -c input");
}

Test(sites_search, sort_gives_its_usual_output)
{
    assert_usual_output("LC_ALL=C sort --parallel=4 -S 64M input");
}

Test(sites_search, openssl_and_sqlite_give_their_usual_output)
{
    assert_usual_output(target_path("sites_libraries"));
}

/* A large patch is mapped from the cache, which the second process no longer finds. */
Test(sites_search, a_target_may_remove_the_cache)
{
    const char *program = target_path("sites_libraries");
    assert_usual_output(formatted("(%s; rm -rf cache/jostle; %s)", program, program));
}

Test(sites_search, a_window_between_two_calls_of_libc_is_found)
{
    const char *program = target_path("sites_strings");
    assert_replays(finding_of(assert_found("signal", "--runs", "200", "--", program)), 5);
    assert_passes("--runs", "300", "--", program, "fixed");
}
