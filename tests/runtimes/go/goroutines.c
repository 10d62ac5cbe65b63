/* Go programs, built with the `go` that is on PATH. */
#include "go.h"
#include "support/suites.h"

Test(go, repros_are_found_and_their_fixes_pass)
{
    static const char *const bugs[][2] = {
        {"Prices", "deadlock"}, {"Journal", "exit"}, {"Lookup", "leak"}};
    const char *program = build("repros/go", "-ldflags=-s");
    for (size_t i = 0; i < G_N_ELEMENTS(bugs); i++) {
        const struct outcome *found =
            assert_found(bugs[i][1], "--leaks", "--runs", "300", "--", program, "-test.timeout=10m",
                         formatted("-test.run=%s$", bugs[i][0]));
        assert_replays(finding_of(found), 10);
        assert_passes("--leaks", "--runs", "60", "--", program,
                      formatted("-test.run=%sFixed", bugs[i][0]));
    }
    assert_contains(assert_passes("--runs", "300", "--", program, "-test.run=Lookup$")->err,
                    "goroutines were still blocked");
}

Test(go, correct_programs_pass)
{
    const char *program = build("tests/targets/go/correct", "");
    assert_passes("--leaks", "--runs", "8", "--time", "0", "--", program);
    assert_passes("--runs", "100", "--", program, "-test.run=LockedThreads");
    assert_passes("--cpus", "1", "--runs", "2", "--time", "0", "--", program);
    set_variable("GOGC", "1");
    assert_passes("--leaks", "--runs", "20", "--time", "0", "--", program,
                  "-test.run=CollectedMap");
}

Test(go, runs_restart_in_place_from_a_snapshot)
{
    const char *said =
        assert_passes("--leaks", "--runs", "300", "--", build("repros/go", "-ldflags=-s"),
                      "-test.timeout=10m", "-test.run=Fixed")
            ->err;
    assert_contains(said, "restarted in place");
    assert_lacks(said, "given up");
}

Test(go, findings_are_about_goroutines)
{
    const char *program = build("tests/targets/go/faulty", "-ldflags=-s");
    const char *report =
        report_of(assert_found("deadlock", "--runs", "100", "--", program, "-test.run=LockOrder"));
    assert_contains(report, "each waits for the next in the cycle");
    assert_contains(report, line_with(FAULTY, "the second lock"));
    assert_contains(report, "(faulty.transfer)");
    assert_contains(report, formatted("started by the go statement at %s",
                                      line_with(FAULTY, "the first transfer")));
    assert_lacks(report, "futex");
    assert_found("deadlock", "--runs", "1", "--no-shrink", "--", program,
                 "-test.run=DeadlockBeside");
    assert_found("exit", "--runs", "100", "--", program, "-test.run=LostUpdate");
    report = report_of(assert_found("leak", "--leaks", "--runs", "1", "--no-shrink", "--", program,
                                    "-test.run=LeakBesideTicker"));
    assert_contains(report, "this goroutine is blocked for good");
    assert_contains(report, line_with(FAULTY, "never sent to"));
    assert_found("leak", "--leaks", "--runs", "1", "--no-shrink", "--", program,
                 "-test.run=Watchdogs");
    assert_found("leak", "--leaks", "--runs", "1", "--no-shrink", "--", program,
                 "-test.run=ChildLeaks");
    report = report_of(assert_found("deadlock", "--runs", "1", "--no-shrink", "--", program,
                                    "-test.run=ReadsTwice"));
    assert_contains(report, "has asked to write-lock");
    assert_contains(report, "each waits for the next in the cycle");
    report = report_of(
        assert_found("exit", "--runs", "1", "--no-shrink", "--", program, "-test.run=Panics"));
    assert_contains(report, formatted("faulty.closeTwice  %s:", FAULTY));
}

Test(go, maps_unguarded_types_and_finalizers_have_points)
{
    const char *program = build("tests/targets/go/faulty", "-ldflags=-s");
    static const char *const bugs[][2] = {{"MapWrites", "concurrent map writes"},
                                          {"MapReadAndDelete", "concurrent map read and map write"},
                                          {"Finalizer", "1 hits"},
                                          {"SharedBuffer", "got \"line"}};
    for (size_t i = 0; i < G_N_ELEMENTS(bugs); i++)
        assert_contains(report_of(assert_found("exit", "--runs", "300", "--", program,
                                               formatted("-test.run=%s", bugs[i][0]))),
                        bugs[i][1]);
    assert_contains(
        report_of(assert_found("exit", "--runs", "1", "--strategy", "shallow", "--no-inject", "all",
                               "--", program, "-test.run=CollectedMap")),
        "Go stops it there for the garbage collector");
}

Test(go, a_timeout_shows_where_the_goroutine_is)
{
    const char *report = report_of(
        assert_found("timeout", "--timeout", "0.3s", "--runs", "1", "--no-shrink", "--",
                     build("tests/targets/go/faulty", "-ldflags=-s"), "-test.run=Churns"));
    assert_contains(report, formatted("is running\n    faulty.churn  %s:", FAULTY));
    assert_contains(report, formatted("keeps running at %s", line_with(FAULTY, "never 1")));
}

Test(go, race_detector)
{
    const char *program = build("tests/targets/go/faulty", "-race");
    const char *report =
        report_of(assert_found("sanitizer", "--runs", "20", "--", program, "-test.run=LostUpdate"));
    assert_contains(report, "DATA RACE");
    assert_contains(report, line_with(FAULTY, "one hit"));
    assert_passes("--runs", "20", "--", build("repros/go", "-race"), "-test.run=Fixed");
}

Test(go, an_unknown_runtime_is_inconclusive)
{
    const char *program = build("repros/go", "");
    static const char *const changes[] = {"s/runtime\\.findRunnable/runtime.findSomethng/g",
                                          "s/atomicstatus/atomicstates/g",
                                          "s/runtime\\.main\\x00/runtime.mane\\x00/g"};
    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++) {
        assert_status(SHELL(formatted("LC_ALL=C sed '%s' '%s' >other%zu; chmod +x other%zu",
                                      changes[i], program, i, i)),
                      0);
        const struct outcome *outcome =
            SEARCH("--runs", "3", "--", formatted("./other%zu", i), "-test.run=PricesFixed");
        cr_assert_str_eq(result_string(outcome, "verdict"), "inconclusive", "%s", outcome->err);
        assert_contains(result_string(outcome, "message"), "Go release");
    }
}

static const struct outcome *in_copy(const char *script)
{
    return SHELL(formatted("cd module; %s", script));
}

Test(go, the_go_command)
{
    use_go();
    assert_status(SHELL(formatted("cp -r '%s' module", source_path("tests/targets/go"))), 0);
    const struct outcome *suite =
        in_copy("jostle suite --json --jobs 1 --seed 1 --time 0 --runs 60 "
                "--no-shrink -- go test -run 'Parallel|Alone|Skip' ./...");
    cr_assert_str_eq(suite_names(suite), "TestAlone TestSkipped TestParallel");
    cr_assert_str_eq(entry_text(suite_entry(suite, "TestParallel"), "verdict"), "failed");
    cr_assert_eq(json_integer_value(json_object_get(suite_entry(suite, "TestAlone"), "runs")), 1);

    /* Go has removed its own copy of the program by the time of the replay. */
    assert_status(
        in_copy(
            "go test -exec 'jostle run --seed 1 --jobs 1 --runs 100 --' ./faulty -run LockOrder"),
        1);
    assert_contains(in_copy("jostle replay faulty/jostle-out/deadlock-*/ 2>&1")->out, "Deadlock");
    assert_status(in_copy("jostle run --runs 5 -- go test ./correct -run Panics"), 0);
    assert_refused(in_copy("jostle run -- go test ./..."), "use 'jostle suite'");
    assert_refused(in_copy("echo oops >>faulty/faulty_test.go; jostle run -- go test ./faulty"),
                   "could not build");
}
