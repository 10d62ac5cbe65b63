/* `jostle run` as its interface promises: results, budgets, and refusals of bad input. */
#include "support/support.h"

static const char *catalog(const char *name)
{
    return built_path(formatted("repros/catalog/%s", name));
}

static void assert_one_sentence(const struct outcome *outcome, const char *part)
{
    assert_refused(outcome, part);
    cr_assert_str_eq(result_string(outcome, "verdict"), "error");
    assert_contains(result_string(outcome, "message"), part);
    cr_assert_null(strchr(result_string(outcome, "message"), '\n'));
}

Test(run, a_target_that_cannot_be_tested_is_refused)
{
    write_text("plain", "not a program");
    write_text("orphan", "#!/no/such/interpreter\n");
    write_text("main.c",
               "char far __attribute__((section(\".far\"))); int main(void) { return 0; }");
    write_text("wrapper", "#!/bin/sh\nexec ./static\n");
    assert_status(
        SHELL("cc -static -Wl,--section-start=.far=0x100000000 main.c -o static; "
              "cc main.c -o setuid; chmod u+s setuid; "
              "cc -shared main.c -o libgone.so; cc main.c -Wl,--no-as-needed -L. -lgone -o needy"),
        0);
    assert_one_sentence(SEARCH("--", "./absent"), "cannot find");
    assert_one_sentence(SEARCH("--", "absent-from-path"), "cannot find");
    assert_one_sentence(SEARCH("--", "static"), "write ./static");
    assert_one_sentence(SEARCH("--", "./plain"), "not executable");
    assert_one_sentence(SEARCH("--", "/"), "not a file");
    assert_one_sentence(SEARCH("--", "./orphan"), "interpreter");
    assert_one_sentence(SEARCH("--", "./static"), "above 2 GiB");
    assert_one_sentence(SEARCH("--", "./wrapper"), "static");
    assert_one_sentence(SEARCH("--", "./setuid"), "setuid");
    assert_one_sentence(SEARCH("--", "./needy"), "libgone.so");
    assert_one_sentence(SEARCH("--"), "no program");
}

Test(run, a_bad_option_is_refused)
{
    static const char *const cases[][3] = {
        {"--no-such-option", "1", "--no-such-option"},
        {"--inject", "nonesuch", "no injector"},
        {"--no-inject", "nonesuch", "no injector"},
        {"--inject", "delay:colour=red", "no option"},
        {"--inject", "delay:total=soon", "duration"},
        {"--inject", "finalizer:hook=main", "both"},
        {"--inject", "./absent.so", "cannot load"},
        {"--time", "5 parsecs", "duration"},
        {"--time", "-1s", "duration"},
        {"--timeout", "", "duration"},
        {"--runs", "0", "--runs"},
        {"--jobs", "many", "--jobs"},
        {"--mode", "loose", "mode"},
        {"--shard", "3/2", "--shard"},
        {"--fail-on-output", "(", "regular expression"},
        {"--out", "/proc/findings", "--out"},
        {"--out", "/dev/null/findings", "--out"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_one_sentence(SEARCH(cases[i][0], cases[i][1], "--", "true"), cases[i][2]);
    assert_refused(JOSTLE("frobnicate"), "no command");
}

Test(run, an_injector_asked_for_must_have_a_chance)
{
    assert_one_sentence(SEARCH("--runs", "3", "--inject", "spurious", "--", "true"),
                        "never had a chance");
    assert_contains(assert_passes("--runs", "3", "--", "true")->err, "nothing to perturb");
}

Test(run, a_pass_says_what_it_exercised)
{
    const struct outcome *outcome = assert_passes("--runs", "50", "--jobs", "2", "--",
                                                  catalog("barrier_trusts_one_wakeup-fixed"));
    cr_assert_eq(result_integer(outcome, "runs"), 50);
    cr_assert_gt(result_integer(outcome, "schedules"), 1);
    assert_contains(outcome->err, "could be preempted");
    assert_contains(outcome->err, "4 threads in 1 process");
    assert_contains(outcome->err, "spurious");
    assert_lacks(outcome->err, "nothing to perturb");
    cr_assert(!file_exists("jostle-out"));
}

Test(run, a_run_in_flight_outlasts_the_budget)
{
    assert_found("exit", "--time", "1us", "--", "sh", "-c",
                 "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done; exit 1");
}

Test(run, a_failure_with_no_intervention_is_the_targets_own)
{
    const struct outcome *outcome =
        assert_found("exit", "--no-shrink", "--", "sh", "-c", "echo said | cat; exit 3");
    cr_assert_eq(result_integer(outcome, "interventions"), 0);
    assert_contains(outcome->err, "on its own");
    assert_contains(outcome->err, "said");
}

Test(run, one_seed_gives_one_search)
{
    const struct outcome *outcomes[2];
    for (size_t i = 0; i < 2; i++)
        outcomes[i] = assert_found("deadlock", "--seed", "5", "--runs", "5000", "--no-shrink", "--",
                                   catalog("three_lock_cycle"));
    cr_assert_eq(result_integer(outcomes[0], "runs"), result_integer(outcomes[1], "runs"));
    cr_assert_eq(result_integer(outcomes[0], "interventions"),
                 result_integer(outcomes[1], "interventions"));
    cr_assert_str_neq(finding_of(outcomes[0]), finding_of(outcomes[1]));
}

Test(run, a_run_that_computes_for_ever_times_out)
{
    assert_found("timeout", "--timeout", "300ms", "--", "sh", "-c", "while :; do :; done");
}

Test(run, a_terminal_gets_one_live_line)
{
    const char *command =
        formatted("jostle run --time 1s -- %s", catalog("three_lock_cycle-fixed"));
    const struct outcome *outcome =
        INVOKE(.argv = WORDS("script", "-qec", command, "/dev/null"), .env = WORDS("TERM=xterm"));
    assert_status(outcome, 0);
    assert_contains(outcome->out, "s left\r\033[K");
}

Test(run, says_when_it_waits_for_input)
{
    const struct outcome *outcome =
        SHELL("until grep -qs 'waiting for the end' said; do sleep 0.05; done | "
              "jostle run --runs 2 -- cat 2>said");
    assert_status(outcome, 0);
}
