/* jostle debug, with a real gdb and a live target. */
#include "debug_support.h"

#define DEBUG(finding, ...) succeeded(JOSTLE("debug", finding, __VA_ARGS__))

Test(debug, stops_at_a_crash_in_the_programs_own_frame)
{
    const struct outcome *gdb =
        DEBUG(LEDGER_FINDING(), "--", "-batch", "-ex", "print balance", "-ex", "bt");
    assert_contains(after(gdb->out, "stopped at the failure"), ledger_line("abort();"));
    assert_contains(after(gdb->out, "$1 = 10\n"), "in main");
    assert_lacks(gdb->out, "kit/runtime");
    assert_lacks(gdb->out, "libjostle");
    assert_contains(gdb->err, "the balance is 10");
    assert_lacks(SHELL("ls tmp")->out, "jostle");
}

Test(debug, stops_at_an_intervention_goes_on_and_runs_again)
{
    const char *out = DEBUG(LEDGER_FINDING(), "--stop", "1", "--", "-batch", "-ex", "continue",
                            "-ex", "print balance", "-ex", "run", "-ex", "print balance")
                          ->out;
    out =
        after(after(after(out, "stopped at intervention 1"), "stopped at the failure"), "$1 = 10");
    assert_contains(after(out, "stopped at intervention 1"), "$2 = 0");
}

Test(debug, breakpoints_and_steps_work_in_moved_code)
{
    const char *out =
        DEBUG(LEDGER_FINDING(), "--stop", "1", "--", "-batch", "-ex", "break with_interest", "-ex",
              "continue", "-ex", "delete", "-ex", "next", "-ex", "next", "-ex", "continue")
            ->out;
    out = after(after(out, "stands in for 1"), "with_interest (amount=10)");
    assert_contains(after(out, ledger_line("balance = seen")), "stopped at the failure");
    assert_lacks(out, "?? ()");
}

/* At a prompt gdb runs commands in another way than in a batch. */
Test(debug, steps_at_a_prompt)
{
    const struct outcome *gdb =
        INVOKE(.argv = WORDS("jostle", "debug", LEDGER_FINDING(), "--stop", "1"),
               .input = "break with_interest\ncontinue\ndelete\nnext\nnext\n");
    assert_contains(after(succeeded(gdb)->out, "with_interest (amount=10)"), "balance = seen");
    assert_lacks(gdb->out, "?? ()");
    assert_lacks(gdb->err, "Python");
}

Test(debug, lists_where_each_thread_of_a_deadlock_waits)
{
    const char *finding = finding_of(assert_found(
        "deadlock", "--runs", "500", "--inject", FINALIZER, "--", built_path("repros/fiber-pool")));
    const char *out = DEBUG(finding, "--", "-batch")->out;
    assert_contains(out, "thread 1 in collect_events");
    assert_contains(out, "thread 2 in take_work");
}

Test(debug, follows_a_failure_into_a_child_process)
{
    const char *finding =
        finding_of(assert_found(NULL, "--runs", "500", "--", "sh", "-c",
                                "/bin/true; \"$0\" || exit 3", target_path("debug_ledger")));
    assert_contains(DEBUG(finding, "--", "-batch", "-ex", "print balance")->out, "$1 = 10");
}

Test(debug, stops_at_the_exit_when_only_the_output_is_wrong)
{
    const char *finding =
        finding_of(assert_found("check", "--fail-on-output", "wrong", "--", "/bin/echo", "wrong"));
    assert_contains(
        after(DEBUG(finding, "--", "-batch", "-ex", "bt")->out, "at the end of the run"), "exit");
}

Test(debug, stops_where_a_run_times_out)
{
    const char *finding = finding_of(assert_found("timeout", "--timeout", "300ms", "--",
                                                  target_path("debug_ledger"), "", "", "busy"));
    assert_contains(after(DEBUG(finding, "--", "-batch")->out, "stopped at the failure"),
                    ledger_line("turn != 0"));
}

Test(debug, keeps_the_run_isolated)
{
    require_namespaces();
    write_text("books", "0\n");
    DEBUG(LEDGER_FINDING("books"), "--", "-batch");
    cr_assert_not(file_exists("books.saved"));
}

Test(debug, works_without_privilege)
{
    const char *finding = LEDGER_FINDING();
    succeeded(RUN("cp", "-r", built_path("bin"), built_path("lib"), "."));
    const struct outcome *gdb =
        INVOKE(.argv = WORDS("bin/jostle", "debug", finding, "--", "-nx", "-batch"),
               .unprivileged = true);
    assert_contains(succeeded(gdb)->out, "stopped at the failure");
}

Test(debug, refuses_with_a_remedy)
{
    const char *finding = LEDGER_FINDING();
    assert_refused(JOSTLE("debug"), "takes one finding");
    assert_refused(JOSTLE("debug", finding, "--stop", "0"), "count from 1");
    assert_refused(JOSTLE("debug", finding, "--stop", "99"), "no intervention 99");
    assert_refused(INVOKE(.argv = WORDS(built_path("bin/jostle"), "debug", finding),
                          .env = WORDS("PATH=/nonexistent")),
                   "install gdb");
    succeeded(RUN("cp", "/bin/true", "ledger"));
    assert_refused(JOSTLE("debug", finding), "another build");
}
