#include "support/support.h"

#define BANK "tests/targets/report_bank.c"

/* Builds ./bank from the target's source, after a sed script has edited it. */
static void build_bank(const char *edit, const char *flags)
{
    assert_status(SHELL(formatted("sed '%s' '%s' >bank.c && cc -g -pthread %s bank.c -o bank", edit,
                                  source_path(BANK), flags)),
                  0);
}

static const char *find_in_bank(void)
{
    build_bank("", "-O2");
    return finding_of(assert_found("deadlock", "--runs", "500", "--", "./bank"));
}

static const char *edit_finding(const char *finding, const char *script)
{
    assert_status(RUN("sed", "-i", script, formatted("%s/finding.json", finding)), 0);
    return finding;
}

Test(replay_finding, replays_from_elsewhere_without_its_timeline)
{
    const char *finding = find_in_bank();
    assert_status(
        SHELL(formatted("mkdir elsewhere; cp %s/finding.json elsewhere/bug.json", finding)), 0);
    const struct outcome *outcome =
        INVOKE(.argv = WORDS("jostle", "replay", "bug.json", "--times", "20", "--json"),
               .directory = scratch_path("elsewhere"));
    assert_status(outcome, 1);
    cr_assert_str_eq(result_string(outcome, "kind"), "deadlock");
    cr_assert_eq(result_integer(outcome, "runs"), 20);
    cr_assert_eq(result_integer(outcome, "reproduced"), 20);
    assert_contains(outcome->err, "in the cycle");
}

Test(replay_finding, a_place_that_is_not_reached_is_an_error)
{
    const char *finding = edit_finding(find_in_bank(), "s/\"occurrence\": 1/\"occurrence\": 9/");
    const struct outcome *outcome = JOSTLE("replay", finding, "--json");
    assert_refused(outcome, "intervention 1 of ");
    assert_contains(outcome->err, "and is now T");
    cr_assert_str_eq(result_string(outcome, "verdict"), "error");
    cr_assert_eq(result_integer(outcome, "reproduced"), 0);
    assert_refused(JOSTLE("shrink", finding), "did not take effect");
}

Test(replay_finding, a_rebuilt_target_is_an_error_that_names_it)
{
    const char *finding = find_in_bank();
    build_bank("", "-O0");
    const struct outcome *outcome = JOSTLE("replay", finding);
    assert_refused(outcome, "/bank is another build");
    assert_contains(outcome->err, "-- ./bank");
}

Test(replay_finding, matches_another_build_by_function_and_line)
{
    const char *finding = find_in_bank();
    build_bank("s/^struct account {/\\n\\n\\n&/; s/^    struct account .second/\\n&/", "-O0");
    const struct outcome *outcome = JOSTLE("replay", finding, "--json", "--", "./bank");
    assert_status(outcome, 1);
    assert_contains(outcome->err, "1 of 1 intervention");
    cr_assert_eq(result_integer(outcome, "reproduced"), 1);
    cr_assert_leq(result_integer(outcome, "runs"), 4);
}

Test(replay_finding, a_fix_passes_only_after_a_search_around_the_schedule)
{
    const char *finding = find_in_bank();
    build_bank("s/^static bool ordered/& = true/", "-O2");
    const struct outcome *outcome =
        JOSTLE("replay", finding, "--json", "--runs", "300", "--", "./bank");
    assert_status(outcome, 0);
    cr_assert_geq(result_integer(outcome, "runs"), 300);
    cr_assert_eq(result_integer(outcome, "reproduced"), 0);
}

Test(replay_finding, a_schedule_that_no_longer_applies_is_no_proof_of_a_fix)
{
    const char *finding = find_in_bank();
    build_bank("s/transfer/move_money/; s/pay_back/refund/; s/int main/static int start/; "
               "$a int main(int argc, char **argv) { return start(argc, argv); }",
               "-O0");
    const struct outcome *outcome = JOSTLE("replay", finding, "--json", "--", "./bank");
    assert_status(outcome, 1);
    assert_contains(outcome->err, "0 of 1 intervention");
    assert_replays(finding_of(outcome), 3);
}

Test(replay_finding, names_the_variables_that_it_needs_and_keeps_no_secret)
{
    set_variable("BANK_FAST", "true");
    set_variable("BANK_LICENCE", "licence-5ecret");
    set_variable("BANK_TOKEN", "token-5ecret");
    const struct outcome *found = assert_found("deadlock", "--", target_path("report_bank"), "env");
    const char *finding = finding_of(found);
    assert_contains(found->err, "BANK_FAST=true ");
    assert_contains(found->err, "BANK_LICENCE=\"$BANK_LICENCE\" ");
    assert_lacks(found->err, "BANK_TOKEN=");
    const char *text = JOSTLE("report", finding)->out;
    assert_contains(text, "token ${BANK_TOKEN}");
    assert_lacks(text, "5ecret");
    assert_status(RUN("grep", "-r", "5ecret", finding), 1);

    const char *const *replay = WORDS("jostle", "replay", finding);
    assert_status(INVOKE(.argv = replay, .env = WORDS("BANK_FAST", "BANK_TOKEN")), 1);
    assert_refused(INVOKE(.argv = replay, .env = WORDS("BANK_LICENCE")),
                   "lacks BANK_LICENCE, which the failure needs");
}

Test(replay_finding, a_secret_in_the_command_or_the_input_is_masked_and_put_back)
{
    set_variable("BANK_TOKEN", "token-5ecret");
    set_variable("BANK_URL", "sql://me:5ecret@host");
    const char *script = "read -r line; test \"$1 $line\" != \"-$BANK_TOKEN $BANK_URL\"";
    const struct outcome *found = require_failure(
        INVOKE(.argv = WORDS("jostle", "run", "--json", "--setup", "echo token-5ecret", "--", "sh",
                             "-c", script, "sh", "-token-5ecret"),
               .input = "sql://me:5ecret@host\n"),
        "exit");
    const char *finding = finding_of(found);
    assert_lacks(found->err, "5ecret");
    assert_status(RUN("grep", "-r", "5ecret", finding), 1);
    assert_replays(finding, 2);
    assert_refused(INVOKE(.argv = WORDS("jostle", "replay", finding), .env = WORDS("BANK_URL")),
                   "held the value of BANK_URL");
}

Test(replay_finding, shrink_removes_what_the_failure_does_not_need)
{
    const char *program = built_path("repros/catalog/three_lock_cycle");
    const struct outcome *found = NULL;
    for (int seed = 1; seed < 20 && (!found || result_integer(found, "interventions") < 4); seed++)
        found =
            assert_found("deadlock", "--no-shrink", "--seed", formatted("%d", seed), "--", program);
    const char *finding = finding_of(found);
    const struct outcome *outcome = JOSTLE("shrink", finding);
    assert_status(outcome, 0);
    assert_contains(JOSTLE("report", finding)->out,
                    formatted("shrunk from %d", (int)result_integer(found, "interventions")));
    assert_replays(finding, 5);
    assert_contains(JOSTLE("shrink", finding)->err, "no smaller schedule");
}

Test(replay_finding, bad_input_gets_one_sentence)
{
    const char *finding = find_in_bank();
    assert_refused(JOSTLE("replay"), "one finding");
    assert_refused(JOSTLE("replay", finding, "--times", "0"), "--times");
    assert_refused(JOSTLE("replay", finding, "--"), "no command");
    assert_status(RUN("rm", "bank"), 0);
    assert_refused(JOSTLE("replay", finding), "bank");
    const struct outcome *outcome = JOSTLE("replay", edit_finding(finding, "20,$d"), "--json");
    assert_refused(outcome, "cut short");
    cr_assert_str_eq(result_string(outcome, "verdict"), "error");
}

/* Once to find it, once to confirm it, and once without control. */
Test(replay_finding, a_timeout_is_not_run_again_and_again)
{
    assert_found("timeout", "--no-isolate", "--timeout", "300ms", "--",
                 target_path("verdicts/endings"), "notes_its_run_and_computes");
    cr_assert_str_eq(read_text("runs"), "\n\n\n");
}

Test(replay_finding, looking_for_needed_variables_never_takes_one_from_setup)
{
    set_variable("BANK_FAST", "true");
    set_variable("BANK_LICENCE", "licence-5ecret");
    /* If the set-up failed, those runs would show nothing. */
    assert_contains(assert_found("deadlock", "--setup", ": ${BANK_LICENCE?} ${BANK_FAST?}", "--",
                                 target_path("report_bank"), "env")
                        ->err,
                    "BANK_FAST=true ");
}

/* A search, a logged replay and an unlogged one each leave other values in scratch registers and on
 * the stack. */
Test(replay_finding, a_schedule_gives_one_run_however_it_is_watched)
{
    const char *program = target_path("residue");
    const struct outcome *found =
        assert_found("exit", "--keep-going", "--runs", "15", "--no-shrink", "--", program);
    const json_t *failures = json_object_get(found->result, "failures");
    cr_assert_gt(json_array_size(failures), 3);
    for (size_t i = 0; i < json_array_size(failures); i++) {
        const json_t *failure = json_array_get(failures, i);
        const char *finding = json_string_value(json_object_get(failure, "finding"));
        assert_replays(finding, 2);
        cr_assert_eq(
            result_integer(JOSTLE("replay", "--json", "--time", "1ms", finding, "--", program),
                           "matched"),
            json_integer_value(json_object_get(failure, "interventions")));
    }
}

Test(replay_finding, an_interrupted_replay_gives_what_it_has_seen)
{
    const char *finding = finding_of(assert_found("exit", "--", "false"));
    const char *script = "jostle replay --json --times 100000000 \"$0\" 2>said & "
                         "until grep -qs 'Exit status' said; do sleep 0.05; done; kill $!; wait $!";
    const struct outcome *outcome = RUN("sh", "-c", script, finding);
    require_failure(outcome, "exit");
    cr_assert_eq(result_integer(outcome, "reproduced"), result_integer(outcome, "runs"));
}

/* A short wait on the counter went round at least once, so its pauses are in such schedules. */
Test(replay_finding, one_of_the_first_edition_sees_two_reads_of_the_cycle_counter_close_together)
{
    write_text("cycles.c", "#include <stdio.h>\n"
                           "#include <x86intrin.h>\n"
                           "int main(void) {\n"
                           "    int close = 0;\n"
                           "    for (int i = 0; i < 100; i++) {\n"
                           "        const unsigned long long end = __rdtsc() + 100;\n"
                           "        close += __rdtsc() < end;\n"
                           "    }\n"
                           "    fputs(close ? \"close together\" : \"far apart\", stderr);\n"
                           "    __builtin_trap();\n"
                           "}\n");
    assert_status(SHELL("cc -O1 cycles.c -o cycles"), 0);
    const char *finding = finding_of(assert_found("signal", "--no-shrink", "--", "./cycles"));
    edit_finding(finding, "s/\"edition\": [0-9]*/\"edition\": 0/");
    const struct outcome *outcome = JOSTLE("replay", finding);
    assert_contains(formatted("%s%s", outcome->out, outcome->err), "close together");
}
