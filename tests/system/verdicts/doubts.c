/* What shows nothing is no pass, and what may be jostle's doing is no failure. */
#include "verdicts.h"

Test(doubts, the_time_ends_with_the_first_run)
{
    require_doubt(SEARCH("--time", "1us", LOOP("counts_in_a_register")), "raise --time");
    assert_passes("--runs", "1", LOOP("counts_in_a_register"));
}

Test(doubts, a_target_with_nothing_to_reorder_passes_at_once)
{
    cr_assert_eq(result_integer(assert_passes("--time", "0", "--", "true"), "runs"), 1);
}

Test(doubts, the_only_threads_are_in_a_static_child)
{
    const char *tool = target_path("verdicts/static");
    require_doubt(SEARCH("--runs", "2", SCRIPT(formatted("%s thread; true", tool))),
                  "'static', which jostle cannot control, had threads");
    assert_passes("--runs", "1", SCRIPT(formatted("%s; true", tool)));
}

Test(doubts, a_static_child_without_threads_is_polled_for)
{
    assert_passes("--runs", "1", "--", "perl", "-e",
                  "exec @ARGV unless fork; 1 until waitpid -1, 1", target_path("verdicts/static"));
}

Test(doubts, several_threads_run_generated_code)
{
    require_doubt(SEARCH("--runs", "5", ENDING("generated_code_in_two_threads")), "generated code");
    require_doubt(SEARCH("--runs", "5", ENDING("generated_code_in_two_threads_among_much_other")),
                  "generated code");
    assert_passes("--runs", "5", ENDING("generated_code_in_one_thread"));
}

Test(doubts, a_failure_that_no_replay_repeats_is_only_evidence)
{
    const struct outcome *outcome = require_doubt(
        SEARCH("--no-isolate", "--runs", "3", ENDING("fails_the_first_time")), "0 of 10");
    cr_assert_eq(result_integer(outcome, "runs"), 3);
    cr_assert(file_exists(formatted("%s/finding.json", result_string(outcome, "evidence"))));
    assert_found("exit", "--ignore", "jostle-out", SCRIPT("exit 1"));
}

Test(doubts, a_failure_is_not_lost_by_trying_real_ids)
{
    require_doubt(
        SEARCH("--no-isolate", "--runs", "3", SCRIPT("test -e ran || { touch ran; exit 1; }")),
        "outside jostle's control");
}

Test(doubts, a_target_that_fails_only_under_control_is_not_blamed)
{
    const struct outcome *outcome = require_doubt(
        SEARCH("--", "grep", "-qzv", "libjostle", "/proc/self/maps"), "without it passes");
    assert_lacks(outcome->err, "on its own");
}

Test(doubts, a_crash_in_an_injector_is_not_the_targets)
{
    write_text(
        "bad.c",
        "#include <jostle.h>\n"
        "static void on_event(struct jostle_event *event) { *(volatile int *)0 = event->error; }\n"
        "JOSTLE_INJECTOR(bad) = {.abi = JOSTLE_ABI, .name = \"bad\", .summary = \"crashes\",\n"
        "    .events = JOSTLE_WOKEN, .on_event = on_event};\n");
    assert_status(
        RUN("cc", "-shared", "-fPIC", "-I", source_path("kit/include"), "-o", "bad.so", "bad.c"),
        0);
    require_doubt(SEARCH("--inject", "./bad.so", "--runs", "1", LOOP("counts_in_a_register")),
                  "jostle's own code");
}

Test(doubts, a_bad_pointer_that_the_target_gives_is_its_own)
{
    assert_contains(assert_found("signal", ENDING("locks_an_unmapped_mutex"))->err, "on its own");
}

Test(doubts, code_that_is_not_watched_is_spoken_of)
{
    require_doubt(SEARCH("--runs", "2", "--", target_path("verdicts/bare_call")), "cannot see");
    assert_refused(SEARCH("--runs", "2", "--sites", "ld-linux*", ENDING("loses_some")),
                   "anything to preempt");
    assert_contains(assert_found("exit", "--sites", "-typo", SCRIPT("exit 1"))->err,
                    "names no module");
}

Test(doubts, a_huge_module_is_spoken_of_and_its_data_is_no_system_call)
{
    write_text("huge.c", "#include <pthread.h>\n"
                         "const unsigned char table[49 << 20] = {0xb8, 39, 0, 0, 0, 0x0f, 0x05};\n"
                         "static void *work(void *none) { return none; }\n"
                         "int main(void) { pthread_t t; pthread_create(&t, 0, work, 0);\n"
                         "    return pthread_join(t, 0); }\n");
    assert_status(SHELL("cc huge.c -o huge -pthread -Wl,-z,noseparate-code"), 0);
    assert_contains(assert_passes("--runs", "2", "--", "./huge")->err, "huge is so large");
}
