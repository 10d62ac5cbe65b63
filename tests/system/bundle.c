/* Bundles without a trace: what goes in, and what a received one may do. */
#include "debug_support.h"

#define SECRET "hunter2-0f9d"

static const char *bundled(const char *finding)
{
    succeeded(JOSTLE("bundle", finding, "--no-trace", "-o", "b.tar.gz"));
    return "b.tar.gz";
}

/* A bundle whose set-up leaves a mark. */
static const char *marking_bundle(void)
{
    const char *finding =
        finding_of(assert_found("signal", "--runs", "300", "--no-isolate", "--setup", "touch mark",
                                "--", target_path("debug_ledger")));
    succeeded(RUN("rm", "mark"));
    return bundled(finding);
}

Test(bundle, is_complete_without_rr_and_says_why)
{
    set_variable("LEDGER_TOKEN", SECRET);
    const char *finding = LEDGER_FINDING();
    const struct outcome *made =
        INVOKE(.argv = WORDS(built_path("bin/jostle"), "bundle", finding, "-o", "b.tar.gz"),
               .env = WORDS("PATH=/nonexistent"));
    assert_contains(succeeded(made)->err, "no rr trace: rr is not on PATH");
    assert_contains(made->err, "the command ./ledger");
    unpack_bundle("b.tar.gz", "b");
    assert_contains(read_text("b/README.txt"), "rr is not on PATH");
    assert_contains(read_text("b/CONTENTS.txt"), "debug_ledger.c");
    assert_contains(read_text("b/report.md"), "SIGABRT");
    assert_contains(read_text("b/report.html"), "<script");
    const char *id = after(succeeded(RUN("readelf", "-n", "ledger"))->out, "Build ID: ");
    assert_contains(read_text("b/manifest.json"), formatted("%.40s", id));
    assert_status(RUN("grep", "-r", SECRET, "b"), 1);
    assert_lacks(SHELL("ls tmp")->out, "jostle");
}

Test(bundle, keeps_a_value_only_on_request)
{
    set_variable("LEDGER_TOKEN", SECRET);
    const char *finding = LEDGER_FINDING();
    const struct outcome *made =
        JOSTLE("bundle", finding, "--no-trace", "--env", "LEDGER_TOKEN", "-o", "b.tar.gz");
    assert_contains(succeeded(made)->err, "LEDGER_TOKEN=" SECRET);
    assert_contains(SHELL("tar -xzOf b.tar.gz --wildcards '*/finding.json'")->out, SECRET);
    assert_refused(JOSTLE("bundle", finding, "--env", "UNHEARD_OF", "-o", "c"), "no variable");
}

Test(bundle, reports_as_its_finding_does_and_runs_nothing)
{
    const char *bundle = marking_bundle();
    assert_contains(succeeded(JOSTLE("report", bundle))->out, "jostle replay b.tar.gz");
    cr_assert_str_eq(succeeded(JOSTLE("report", bundle, "--format", "perfetto"))->out,
                     JOSTLE("report", "jostle-out", "--format", "perfetto")->out);
    cr_assert_not(file_exists("mark"));
}

Test(bundle, runs_only_once_accepted)
{
    const char *bundle = marking_bundle();
    unpack_bundle(bundle, "b");
    const struct outcome *refusals[] = {
        JOSTLE("replay", bundle),
        JOSTLE("replay", "b"),
        JOSTLE("replay", "b/finding.json"),
        JOSTLE("debug", bundle),
        JOSTLE("replay", bundle, "--", target_path("debug_ledger")),
        INVOKE(.argv = WORDS("jostle", "replay", bundle), .input = "y\n")};
    for (size_t i = 0; i < G_N_ELEMENTS(refusals); i++) {
        assert_refused(refusals[i], "--trust");
        assert_contains(refusals[i]->err, "'touch mark'");
    }
    assert_refused(JOSTLE("shrink", "b"), "shrink");
    cr_assert_not(file_exists("mark"));
    assert_status(JOSTLE("replay", bundle, "--trust"), 1);
    cr_assert(file_exists("mark"));
}

Test(bundle, asks_at_a_terminal)
{
    marking_bundle();
    const char *const *replay = WORDS("script", "-qec", "jostle replay b.tar.gz", "/dev/null");
    assert_status(INVOKE(.argv = replay, .input = "\n"), 125);
    cr_assert_not(file_exists("mark"));
    const struct outcome *accepted = INVOKE(.argv = replay, .input = "y\n");
    assert_status(accepted, 1);
    assert_contains(after(accepted->out, "debug_ledger"), "Run it?");
}

Test(bundle, gives_the_users_command_no_variable_that_could_load_code)
{
    const char *script = "echo \"<$LEDGER_HOOK|$LEDGER_FAST>\"; exit 3";
    bundled(
        finding_of(require_failure(INVOKE(.argv = WORDS("jostle", "run", "--json", "--env",
                                                        "LEDGER_HOOK", "--", "sh", "-c", script),
                                          .env = WORDS("LEDGER_HOOK=/load/this", "LEDGER_FAST=1")),
                                   "exit")));
    const struct outcome *own = JOSTLE("replay", "b.tar.gz", "--", "sh", "-c", script);
    assert_status(own, 1);
    assert_contains(own->err, "<|1>");
    assert_contains(own->err, "leaving out the bundle's values of LEDGER_HOOK");
    assert_contains(JOSTLE("replay", "b.tar.gz", "--trust", "--", "sh", "-c", script)->err,
                    "</load/this|1>");
}

Test(bundle, shows_a_command_as_text)
{
    bundled(finding_of(assert_found("exit", "--", "sh", "-c", "exit 3", "\033[2K\rharmless")));
    const char *shown = JOSTLE("replay", "b.tar.gz")->err;
    assert_contains(shown, "harmless");
    cr_assert_null(strpbrk(shown, "\033\r"));
}

Test(bundle, refuses_damage_and_bad_usage)
{
    const char *finding = LEDGER_FINDING();
    bundled(finding);
    succeeded(SHELL("head -c 600 b.tar.gz > cut.tar.gz; tar -czf other.tar.gz ledger;"
                    "echo text | gzip > text.gz"));
    assert_refused(JOSTLE("report", "cut.tar.gz"), "it is damaged");
    assert_refused(JOSTLE("report", "text.gz"), "it is damaged");
    assert_refused(JOSTLE("report", "other.tar.gz"), "holds no finding.json");
    assert_refused(JOSTLE("bundle", finding), "-o");
    assert_refused(JOSTLE("bundle", finding, "-o", "missing/b.tar.gz"), "cannot write");
    assert_refused(JOSTLE("bundle", finding, "-o", "."), "not a plain file");
    assert_refused(JOSTLE("bundle", finding, "-o", write_text("notes", "mine")), "it exists");
}
