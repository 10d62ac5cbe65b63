/* Each format is read by a program that knows nothing of jostle. The target's output and its
 * arguments hold markup, a terminal escape and invalid UTF-8. */
#include "support/support.h"

#include <unistd.h>

#define ARGUMENT "<b>*x*`\033[2J\xff"

static const char *find(const char *mode)
{
    return finding_of(assert_found("deadlock", "--runs", "500", "--", target_path("report_bank"),
                                   mode, ARGUMENT));
}

static const char *render(const char *finding, const char *format)
{
    const struct outcome *outcome = JOSTLE("report", finding, "--format", format);
    assert_status(outcome, 0);
    cr_assert(g_utf8_validate(outcome->out, -1, NULL));
    cr_assert_null(strchr(outcome->out, '\033'));
    return outcome->out;
}

static const char *query(const char *file, const char *expression)
{
    const struct outcome *outcome = RUN("xmllint", "--nonet", "--xpath", expression, file);
    assert_status(outcome, 0);
    return outcome->out;
}

Test(report_formats, markdown_keeps_the_targets_text_out_of_its_structure)
{
    const struct outcome *parsed =
        INVOKE(.argv = WORDS("cmark", "--to", "xml"), .input = render(find("short"), "md"));
    assert_status(parsed, 0);
    const char *tree = write_text("tree.xml", parsed->out);
    cr_assert_str_eq(query(tree, "count(//*[starts-with(name(), 'html') or name() = 'emph'])"),
                     "0\n");
    cr_assert_str_eq(query(tree, "count(//*[name() = 'heading'][@level = 1])"), "0\n");
    cr_assert_str_eq(query(tree, "count(//*[name() = 'list'])"), "1\n");
    assert_contains(query(tree, "string(//*[name() = 'list'])"), "accounts[1].lock");
    assert_contains(query(tree, "string(//*[name() = 'code_block'][contains(., 'onerror')])"),
                    "\\x1b[2J\\xff\\xfe\n```\n# heading\n");
}

Test(report_formats, junit_has_one_failed_case_for_each_cause)
{
    find("short");
    find("short");
    assert_found("exit", "--", "sh", "-c", "exit 3");
    const char *file = write_text("junit.xml", render("jostle-out", "junit"));
    cr_assert_str_eq(query(file, "count(/testsuites/testsuite/testcase/failure)"), "2\n");
    cr_assert_str_eq(query(file, "string(//testsuite/@failures)"), "2\n");
    const char *text = query(file, "string(//failure[@type = 'deadlock'])");
    assert_contains(text, "</script><img src=x onerror=alert(1)> ]]> &amp; \\x1b");
    assert_contains(text, "2 findings have this cause");
}

Test(report_formats, github_gets_only_our_commands)
{
    set_variable("GITHUB_WORKSPACE", SOURCE_ROOT);
    g_auto(GStrv) lines = g_strsplit(render(find("short"), "github"), "\n", -1);
    cr_assert(g_str_has_prefix(lines[0], "::error file=tests/targets/report_bank.c,line="), "%s",
              lines[0]);
    assert_contains(lines[0], "%0A    ::error::forged%0A");
    for (char **line = lines + 1; **line; line++)
        cr_assert(g_str_has_prefix(*line, "::notice file="), "%s", *line);
}

static unsigned count_phase(json_t *events, const char *phase)
{
    unsigned count = 0;
    for (size_t i = 0; i < json_array_size(events); i++)
        count +=
            g_str_equal(json_string_value(json_object_get(json_array_get(events, i), "ph")), phase);
    return count;
}

Test(report_formats, perfetto_has_slices_that_do_not_overlap_and_paired_flows)
{
    const char *finding = finding_of(
        assert_found(NULL, "--", built_path("repros/catalog/barrier_trusts_one_wakeup")));
    json_auto_t *trace = json_loads(render(finding, "perfetto"), 0, NULL);
    json_t *events = json_object_get(trace, "traceEvents");
    json_int_t free_from[64] = {0};
    for (size_t i = 0; i < json_array_size(events); i++) {
        json_int_t process, thread, start, length = 0;
        const char *name;
        cr_assert_eq(json_unpack(json_array_get(events, i), "{sIsIsIs?Iss}", "pid", &process, "tid",
                                 &thread, "ts", &start, "dur", &length, "name", &name),
                     0);
        cr_assert(length == 0 || start >= free_from[thread], "%s overlaps", name);
        free_from[thread] = length ? start + length : free_from[thread];
    }
    cr_assert_gt(count_phase(events, "X"), 10);
    cr_assert_gt(count_phase(events, "i"), 1);
    cr_assert_eq(count_phase(events, "s"), count_phase(events, "f"));
    json_auto_t *hostile = json_loads(render(find("short"), "perfetto"), 0, NULL);
    cr_assert(hostile);
}

/* What tests/browser/drive.html saw. */
static const char *use_report(const char *finding, const char *scheme)
{
    write_text("report.html", render(finding, "html"));
    const char *log = browse("drive.html", scheme);
    assert_contains(log, "foreign elements: 0\noutput is text: true\n");
    assert_contains(log, "\nzoom redraws: true\n");
    assert_contains(log, "\nerrors: 0\n");
    return log;
}

Test(report_formats, html_works_by_keyboard_and_pointer)
{
    const char *log = use_report(find("short"), "light");
    assert_contains(log, "background: rgb(255, 255, 255)");
    assert_contains(log, "\nfirst: 1. T");
    assert_contains(log, "pthread_mutex_lock(");
    assert_contains(log, "\nstack: transfer ");
    assert_contains(log, "\nnext: 2. ");
    assert_contains(log, " blocks in ");
    assert_contains(log, "\nhome: T1 (main) ");
    assert_contains(log, "\ndown: T2 (pay_back) ");
    assert_contains(log, "\nclick: T1 (main) ");
}

Test(report_formats, html_holds_a_hundred_thousand_events_in_the_dark)
{
    const char *log = use_report(find("long"), "dark");
    assert_contains(log, "background: rgb(15, 19, 24)");
    assert_contains(log, "label: Timeline of 100000 events");
    assert_contains(log, "\nclick: T1 (main) ");
}

Test(report_formats, colour_only_on_a_terminal_that_wants_it)
{
    const char *command = formatted("jostle report %s", find("short"));
    const char *const *argv = WORDS("script", "-qec", command, "/dev/null");
    assert_contains(INVOKE(.argv = argv, .env = WORDS("TERM=xterm", "NO_COLOR"))->out,
                    "\033[1;31m");
    assert_lacks(INVOKE(.argv = argv, .env = WORDS("TERM=xterm", "NO_COLOR=1"))->out, "\033");
}

Test(report_formats, bad_input_gets_one_sentence)
{
    const char *finding = find("short");
    assert_refused(JOSTLE("report", finding, "--format", "pdf"), "use one of");
    assert_refused(JOSTLE("report"), "one or more findings");
    assert_refused(JOSTLE("report", "nowhere"), "No such file");
    assert_refused(SHELL(formatted("jostle report %s >/dev/full", finding)), "cannot write");
    write_text(formatted("%s/timeline.json", finding), "[");
    assert_refused(JOSTLE("report", finding, "--format", "html"), "delete it");
    assert_contains(render(finding, "text"), "Deadlock");
}
