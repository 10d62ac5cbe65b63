/* Bundles with a trace. These need a real rr on PATH, and are skipped where none works. */
#include "debug_support.h"

#define SECRET "hunter2-0f9d"

TestSuite(rr, .init = skip_without_rr);

static const char *traced_bundle(const char *finding)
{
    const char *said = succeeded(JOSTLE("bundle", finding, "-o", "b.tar.gz"))->err;
    assert_contains(said, "with an rr trace");
    return said;
}

/* With the originals gone, goes to the failure and then back to `function`. */
static const char *rewind_elsewhere(const char *originals, const char *function)
{
    unpack_bundle("b.tar.gz", "elsewhere");
    succeeded(SHELL(formatted("rm -r jostle-out %s", originals)));
    const char *out =
        succeeded(JOSTLE("debug", "elsewhere", "--trust", "--", "-batch", "-ex",
                         formatted("break %s", function), "-ex", "reverse-continue", "-ex", "bt"))
            ->out;
    out = after(out, "stopped at the failure");
    assert_contains(after(out, " hit Breakpoint"), function);
    return out;
}

Test(rr, fiber_pool_hang_runs_backwards_without_its_binaries)
{
    succeeded(RUN("cp", built_path("repros/fiber-pool"), built_path("repros/libfiber.so"), "."));
    assert_contains(traced_bundle(finding_of(assert_found("deadlock", "--runs", "500", "--inject",
                                                          FINALIZER, "--", "./fiber-pool"))),
                    scratch_path("libfiber.so"));
    assert_contains(rewind_elsewhere("fiber-pool libfiber.so", "fiber_run_finalizers"),
                    "in collect_events at repros/fiber_pool/runtime/event_loop.c");
}

Test(rr, task_ring_under_asan_runs_backwards_without_its_binary)
{
    succeeded(RUN("cp", built_path("repros/task-ring-gcc-asan"), "ring"));
    traced_bundle(finding_of(assert_found(NULL, "--runs", "3000", "--no-shrink", "--", "./ring")));
    rewind_elsewhere("ring", "thread_pool_dispatch");
}

Test(rr, a_static_program_runs_backwards_without_its_binary)
{
    succeeded(RUN("cp", target_path("entry/habits"), "habits"));
    traced_bundle(finding_of(assert_found("deadlock", "--runs", "500", "--no-shrink", "--",
                                          "./habits", "loses_a_wakeup")));
    rewind_elsewhere("habits", "await_stop");

    /* From libc back to its own code and to its start, and then forwards again. */
    const char *out = succeeded(JOSTLE("debug", "elsewhere", "--trust", "--", "-batch", "-ex",
                                       "break pthread_cond_wait", "-ex", "reverse-continue", "-ex",
                                       "break await_stop", "-ex", "reverse-continue", "-ex",
                                       "reverse-continue", "-ex", "delete", "-ex", "continue"))
                          ->out;
    out = after(after(out, "in pthread_cond_wait"), ", await_stop");
    assert_contains(after(out, "stopped at the start of the program"), "stopped at the failure");
}

Test(rr, a_watchpoint_leads_back_to_the_line_that_wrote)
{
    const char *out = succeeded(JOSTLE("debug", LEDGER_FINDING(), "--rr", "--", "-batch", "-ex",
                                       "watch -l deposits", "-ex", "reverse-continue"))
                          ->out;
    assert_contains(after(out, "New value"), ledger_line("deposits++"));
}

Test(rr, a_received_trace_runs_only_once_accepted)
{
    traced_bundle(LEDGER_FINDING());
    succeeded(RUN("rm", "ledger"));
    assert_refused(JOSTLE("debug", "b.tar.gz"), "rr trace, which can hold any program");
    assert_contains(
        succeeded(JOSTLE("debug", "b.tar.gz", "--trust", "--stop", "1", "--", "-batch"))->out,
        "stopped at intervention 1");
    assert_refused(JOSTLE("debug", "b.tar.gz", "--trust", "--live"), "cannot find the program");
    assert_lacks(SHELL("ls tmp")->out, "jostle");
}

Test(rr, trace_holds_no_secret_and_its_files_are_listed)
{
    set_variable("LEDGER_TOKEN", SECRET);
    write_text("books", "0\n");
    assert_contains(after(traced_bundle(LEDGER_FINDING("books")), "what the run read"),
                    scratch_path("books"));
    cr_assert_not(file_exists("books.saved"));
    unpack_bundle("b.tar.gz", "b");
    const char *recorded = succeeded(RUN("rr", "traceinfo", "b/rr-trace"))->out;
    assert_contains(recorded, "LD_PRELOAD=");
    assert_lacks(recorded, SECRET);
}

Test(rr, a_run_that_read_a_secret_has_no_trace_unless_asked)
{
    write_text(".env", "MODE=fast\nDB_PASSWORD=madeUp931\n");
    const char *finding = finding_of(assert_found("exit", "--", "sh", "-c", ". ./.env; exit 1"));
    assert_contains(succeeded(JOSTLE("bundle", finding, "-o", "b.tar.gz"))->err,
                    ".env, which seems to hold a secret");
    assert_lacks(SHELL("tar -tzf b.tar.gz")->out, "rr-trace");
    succeeded(JOSTLE("bundle", finding, "--with-secrets", "-o", "b.tar.gz"));
    assert_contains(SHELL("tar -tzf b.tar.gz")->out, "rr-trace");
}

Test(rr, a_trace_holds_no_script_unless_asked)
{
    write_text("steps", "# not for the public\nexit 1\n");
    const char *finding = finding_of(assert_found("exit", "--", "sh", "steps"));
    assert_contains(succeeded(JOSTLE("bundle", finding, "-o", "b.tar.gz"))->err, "--with-source");
    assert_lacks(SHELL("tar -tzf b.tar.gz")->out, "rr-trace");
    succeeded(JOSTLE("bundle", finding, "--with-source", "-o", "b.tar.gz"));
    assert_contains(SHELL("tar -tzf b.tar.gz")->out, "rr-trace");
}

Test(rr, asks_for_a_value_that_the_failure_needs)
{
    set_variable("LEDGER_MODE", "unlocked mode");
    write_text("books", "0\n");
    const char *finding = LEDGER_FINDING("books", "only in that mode");
    assert_contains(
        after(succeeded(JOSTLE("bundle", finding, "-o", "b.tar.gz"))->err, "no rr trace"),
        "--env LEDGER_MODE");
    assert_lacks(SHELL("tar -xzOf b.tar.gz")->out, "LEDGER_MODE=unlocked");
    assert_contains(
        succeeded(JOSTLE("bundle", finding, "--env", "LEDGER_MODE", "-o", "b.tar.gz"))->err,
        "with an rr trace");
}

Test(rr, records_a_tree_of_processes)
{
    traced_bundle(finding_of(assert_found("exit", "--runs", "2000", "--inject", "stall", "--",
                                          built_path("repros/load-gate"))));
    assert_contains(
        succeeded(JOSTLE("debug", "b.tar.gz", "--trust", "--stop", "1", "--", "-batch"))->out,
        "stopped at intervention 1");
}
