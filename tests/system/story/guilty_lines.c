/* A story leads with the pair that decides the failure, and follows it to the user's own lines. */
#include "support/support.h"

#define BUGS "tests/targets/story/bugs.c"

/* "bugs.c:N" for the line of a file that is marked "@NAME". */
static const char *marked(const char *file, const char *name)
{
    const char *text = read_text(source_path(file));
    g_autoptr(GRegex) mark = g_regex_new(formatted("[*#] @%s\\b", name), 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    int start;
    cr_assert(g_regex_match(mark, text, 0, &match) &&
                  g_match_info_fetch_pos(match, 0, &start, NULL),
              "%s", name);
    unsigned line = 1;
    while (start-- > 0)
        line += text[start] == '\n';
    return formatted("%s:%u", strrchr(file, '/') + 1, line);
}

static const char *report_of(const struct outcome *outcome, const char *format)
{
    return JOSTLE("report", finding_of(outcome), "--format", format)->out;
}

static const char *bug_report(const char *name)
{
    return report_of(assert_found(NULL, "--runs", "500", "--", target_path("story/bugs"), name),
                     "text");
}

static const char *story_in(const char *report)
{
    const char *start = strstr(report, "\n  1. ");
    cr_assert(start, "%s", report);
    return formatted("%.*s", (int)(strstr(start, "\n\n") - start), start);
}

/* The first sentence has `first` come before `second`. */
static void assert_lead(const char *report, const char *first, const char *second)
{
    cr_assert(g_regex_match_simple(formatted("\n  1\\. The run fails when [^\n]*%s\\b[^\n]* before "
                                             "[^\n]*%s\\b[^\n]*, it passes\\.",
                                             first, second),
                                   report, 0, 0),
              "%s", report);
}

Test(guilty_lines, a_crash_with_no_intervention_names_the_write_that_never_came)
{
    const char *report = bug_report("unready");
    assert_lead(report, marked(BUGS, "unready"), marked(BUGS, "publish"));
    assert_contains(report, "The run ends before T2 next writes `table`");
}

Test(guilty_lines, a_stale_value_is_followed_back_past_work_that_decides_nothing)
{
    const char *report = bug_report("stale");
    assert_lacks(formatted("%.*s", (int)strcspn(story_in(report) + 1, "\n"), story_in(report) + 1),
                 "`work`");
    assert_contains(report,
                    formatted("reads `cached` at %s, and gets 10: the value that T2 wrote at %s.",
                              marked(BUGS, "show"), marked(BUGS, "fill")));
    assert_contains(report,
                    formatted("fails an assertion at %s: shown == 0", marked(BUGS, "assert")));
}

Test(guilty_lines, locks_are_told_past_their_wrappers_and_named_by_their_birthplace)
{
    const char *story = story_in(bug_report("wrapped"));
    assert_contains(story, formatted("waits for the mutex (allocated at %s) at %s,",
                                     marked(BUGS, "first_lock"), marked(BUGS, "refund")));
    assert_contains(story, formatted("at %s, which", marked(BUGS, "pay")));
    assert_lacks(story, marked(BUGS, "wrapper"));
}

Test(guilty_lines, a_double_free_has_its_allocation_and_both_frees)
{
    const char *report = bug_report("twice");
    assert_contains(report, "Double free (");
    assert_contains(report,
                    formatted("allocates a block of 40 bytes at %s", marked(BUGS, "allocate")));
    assert_contains(story_in(report), marked(BUGS, "finish"));
    assert_contains(story_in(report), marked(BUGS, "cancel"));
}

Test(guilty_lines, a_use_after_free_says_so)
{
    const char *report = bug_report("use");
    assert_contains(report, "Use after free (");
    assert_contains(report, formatted("frees that block at %s", marked(BUGS, "cancel")));
    assert_contains(
        report, formatted("reads `job->result` at %s, in the freed block", marked(BUGS, "use")));
}

Test(guilty_lines, memory_that_is_used_again_does_not_keep_its_old_name)
{
    const char *report = bug_report("reused");
    assert_contains(story_in(report), marked(BUGS, "count"));
    assert_lacks(story_in(report), "checksum");
    assert_lacks(report, "after free");
}

Test(guilty_lines, the_page_has_the_deciding_pair_in_both_orders)
{
    const char *page = report_of(
        assert_found(NULL, "--runs", "500", "--", target_path("story/bugs"), "unready"), "html");
    const char *passes = strstr(page, "<section class=\"passes\">");
    cr_assert(passes, "%s", page);
    const char *fails = strstr(page, "<section class=\"fails\">");
    cr_assert_lt(strstr(fails, marked(BUGS, "unready")), strstr(fails, marked(BUGS, "publish")));
    cr_assert_lt(strstr(fails, "Not in this run: <b>T2"), passes);
    cr_assert_gt(strstr(passes, marked(BUGS, "unready")), strstr(passes, marked(BUGS, "publish")));
}

Test(guilty_lines, the_page_leaves_out_most_of_a_spin)
{
    const char *page = report_of(
        assert_found("livelock", "--runs", "200", "--", target_path("report_spin")), "html");
    const char *events = strstr(page, "\"events\":[");
    cr_assert(events);
    cr_assert_lt(strcspn(events, "]"), 20000);
}

Test(guilty_lines, a_deadlock_that_ruby_raises_is_a_cycle_of_its_own_locks)
{
    const char *file = "tests/targets/story/two_locks.rb";
    const char *story = story_in(report_of(
        assert_found(NULL, "--runs", "300", "--", "ruby", "--disable-gems", source_path(file)),
        "text"));
    assert_contains(story,
                    formatted("waits for `@audit` at %s, which T3 holds", marked(file, "post")));
    assert_contains(story,
                    formatted("waits for `@books` at %s, which T2 holds", marked(file, "review")));
    assert_contains(story, "in the cycle T");
    assert_lacks(story, "rb_");
}

Test(guilty_lines, a_race_in_python_is_between_two_of_its_lines)
{
    const char *file = "tests/targets/story/registry.py";
    const char *report = report_of(
        assert_found("exit", "--runs", "300", "--", "/usr/bin/python3", "-S", source_path(file)),
        "text");
    assert_contains(story_in(report), marked(file, "forget"));
    assert_contains(story_in(report), formatted("raises `KeyError` at %s", marked(file, "fetch")));
    assert_lacks(story_in(report), "_PyRuntime");
}

Test(guilty_lines, locks_that_are_built_from_a_futex_form_a_cycle)
{
    const char *report = bug_report("words");
    assert_contains(report, "T1 waits for `left_word`");
    assert_contains(report, "which T2 holds");
    assert_contains(report, "in the cycle T1 -> T2 -> T1");
}

Test(guilty_lines, a_pointer_that_is_replaced_is_followed_to_the_stale_read)
{
    const char *report = bug_report("swapped");
    assert_contains(report, formatted("replaces `items` at %s", marked(BUGS, "swap")));
    assert_contains(report, formatted("%s, in memory that the old pointer leads to: a stale read",
                                      marked(BUGS, "old")));
}

Test(guilty_lines, a_try_that_fails_takes_no_lock)
{
    assert_contains(bug_report("tried"),
                    formatted("tries in vain to lock `flushing` at %s", marked(BUGS, "try")));
}

Test(guilty_lines, ruby_threads_that_have_ended_do_not_wait)
{
    const char *file = "tests/targets/story/waves.rb";
    const char *report = report_of(
        assert_found("exit", "--runs", "100", "--", "ruby", "--disable-gems", source_path(file)),
        "text");
    assert_contains(report, formatted("exits with status 1 at %s", marked(file, "exit")));
    assert_lacks(strstr(report, "Threads at the end"), "waits");
    assert_lacks(report, formatted("(%s)", marked(file, "later")));
    assert_lacks(report, "queue 1");
}

#define STOCK "tests/targets/story/stock.py"

static const char *stock_report(const char *bug)
{
    return report_of(assert_found(NULL, "--runs", "100", "--", "/usr/bin/python3", "-S",
                                  source_path(STOCK), bug),
                     "text");
}

Test(guilty_lines, a_scripts_own_race_leads_and_not_its_pools_queue)
{
    const char *story = story_in(stock_report("race_in_a_pool")) + 1;
    const char *lead = formatted("%.*s", (int)strcspn(story, "\n"), story);
    assert_contains(lead, "stock.py");
    assert_lacks(lead, "thread");
}

Test(guilty_lines, a_join_in_python_closes_a_cycle)
{
    const char *report = stock_report("join_with_the_lock");
    assert_contains(report, formatted("T2 (audit) waits for `lock` at %s, which T1 holds",
                                      marked(STOCK, "audit")));
    assert_contains(report, "in the cycle T1 -> T2 -> T1");
    assert_lacks(report, "semaphore");
}

Test(guilty_lines, a_script_that_is_too_early_is_shown_the_write_that_follows)
{
    assert_contains(stock_report("use_too_early"),
                    formatted("Only later T2 (restock) runs a line that changes `items` at %s",
                              marked(STOCK, "restock")));
}

Test(guilty_lines, a_crash_is_followed_back_through_accesses_that_were_not_armed)
{
    const char *source = "tests/targets/story/cancelled.c";
    const struct outcome *found = assert_found("signal", "--inject", "fail:call=fsync", "--runs",
                                               "500", "--", target_path("story/cancelled"));
    assert_contains(found->err, formatted("at %s, and gets 0: the value that T2 wrote at %s.",
                                          marked(source, "use"), marked(source, "cancel")));
    cr_assert_lt(strstr(found->err, "fsync fail"), strstr(found->err, "T2 writes"), "%s",
                 found->err);
}
