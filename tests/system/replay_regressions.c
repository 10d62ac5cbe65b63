/* Findings that a project has committed, and its options file. */
#include "support/support.h"

#define BUGGY "repros/catalog/three_lock_cycle"

static const char *commit_finding(void)
{
    return finding_of(assert_found("deadlock", "--out", "known", "--", built_path(BUGGY)));
}

Test(replay_regressions, a_committed_schedule_fails_before_any_search)
{
    commit_finding();
    assert_passes("--runs", "1", "--", built_path(BUGGY));
    const struct outcome *outcome =
        assert_found("deadlock", "--regressions", "known", "--runs", "1", "--", built_path(BUGGY));
    cr_assert_eq(result_integer(outcome, "runs"), 1);
    assert_contains(outcome->err, "fails while replaying known/deadlock-");
    assert_replays(finding_of(outcome), 3);
}

Test(replay_regressions, the_search_goes_on_when_they_pass)
{
    commit_finding();
    const struct outcome *fixed =
        assert_passes("--regressions", "known", "--runs", "50", "--", built_path(BUGGY "-fixed"));
    assert_contains(fixed->err, "replayed 1 regression schedule from known");
    const struct outcome *other =
        assert_found("deadlock", "--regressions", "known", "--", target_path("report_bank"));
    assert_contains(other->err, "no longer tests what it did: 0 of its ");
}

Test(replay_regressions, one_that_is_ignored_or_found_again_is_not_saved_twice)
{
    const char *known = commit_finding();
    assert_passes("--regressions", "known", "--ignore", known, "--runs", "100", "--",
                  built_path(BUGGY));
    const struct outcome *outcome =
        assert_found("deadlock", "--regressions", "known", "--keep-going", "--runs", "200", "--",
                     built_path(BUGGY));
    cr_assert_eq(json_array_size(json_object_get(outcome->result, "failures")), 1);
}

Test(replay_regressions, a_missing_folder_or_a_damaged_finding_is_an_error)
{
    assert_refused(SEARCH("--regressions", "known", "--", built_path(BUGGY)), "No such file");
    write_text("known/one/finding.json", "{");
    assert_refused(SEARCH("--regressions", "known", "--", built_path(BUGGY)),
                   "known/one/finding.json");
}

Test(replay_regressions, the_options_file_sets_what_the_command_line_does_not)
{
    write_text("jostle.conf", "\xef\xbb\xbf# ours\r\n[run]\r\nruns = 7\r\n\r\nok-exit=3\nok-exit = "
                              "4 \nkeep-going = false");
    const struct outcome *outcome = assert_passes("--", "sh", "-c", "exit 3");
    assert_contains(outcome->err, "taking options from jostle.conf");
    cr_assert_eq(result_integer(outcome, "runs"), 7);
    cr_assert_eq(result_integer(assert_passes("--runs", "2", "--", "sh", "-c", "exit 4"), "runs"),
                 2);
    assert_found("exit", "--config", "/dev/null", "--", "sh", "-c", "exit 3");
    write_text("other.conf", "fail-on-output = \\d; x\nruns = 1\n");
    assert_found(NULL, "--config", "other.conf", "--", "echo", "5; x");
}

static void assert_mistake(const char *text, const char *message)
{
    write_text("jostle.conf", text);
    assert_refused(JOSTLE("run", "--", "true"), message);
}

Test(replay_regressions, a_mistake_in_the_options_file_names_its_line)
{
    assert_mistake("runs = 1\n\nspeed = 3\n", "jostle.conf:3: 'speed' is not an option");
    assert_mistake("# first\ntime = soon\nruns = 1\n", "jostle.conf:2: ");
    assert_mistake("inject = delay\ninject = gremlins\n", "jostle.conf:2: ");
    assert_mistake("runs = 1\n--no-shrink\n", "jostle.conf:2: this is not an option");
    assert_mistake("[replay]\n", "jostle.conf:1: ");
    assert_mistake("no-shrink = maybe\n", "jostle.conf:1: 'maybe' is not valid");
    assert_refused(JOSTLE("run", "--config", "missing", "--", "true"), "No such file");
}

Test(replay_regressions, the_options_file_may_end_its_lines_in_any_way)
{
    write_text("jostle.conf", "# comment\rruns = 3\r\nno-shrink = TRUE\n");
    cr_assert_eq(result_integer(assert_passes("--time", "5s", "--", "true"), "runs"), 3);
    assert_refused(JOSTLE("run", "--env", "NAME=value", "--", "true"), "takes only a name");
}
