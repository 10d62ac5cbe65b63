/* JUnit XML: a case for each test. An inconclusive one is skipped, since it did not pass. */
#include "base/message.h"
#include "base/quote.h"
#include "finding/words.h"
#include "reports/report.h"
#include "show.h"

#include <errno.h>
#include <stdio.h>

static void write_attribute(GString *out, const char *name, const char *value)
{
    g_autofree char *text = printable_text(value);
    g_autofree char *escaped = g_markup_escape_text(text, -1);
    g_string_append_printf(out, " %s=\"%s\"", name, escaped);
}

static void write_time(GString *out, double seconds)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    write_attribute(out, "time", g_ascii_formatd(text, sizeof text, "%.3f", seconds));
}

/* Servers show only a case's first <failure>, so one holds every cause. */
static void write_failures(GString *out, const struct test *test)
{
    const struct test_failure *failure = test_failure_at(test, 0);
    g_autofree char *what = failure_words(failure->finding);
    g_autofree char *message =
        g_strdup_printf("%s; the test %s", what, diagnosis_words(failure->diagnosis));
    g_string_append(out, "      <failure");
    write_attribute(out, "type", failure_kind_name(failure->finding->failure.kind));
    write_attribute(out, "message", message);
    g_string_append_c(out, '>');
    for (guint i = 0; (failure = test_failure_at(test, i)); i++) {
        g_autofree char *text =
            report_plain_text(&(struct report_entry){.finding = failure->finding, .count = 1});
        g_autofree char *escaped = g_markup_escape_text(text, -1);
        g_string_append(out, escaped);
    }
    g_string_append(out, "</failure>\n");
}

static void write_case(GString *out, const struct test *test)
{
    const struct program *program = test->program;
    const char *word = program->target->argv[program->executable];
    g_autofree char *file = g_path_get_basename(word ? word : "suite");
    g_autofree char *class = g_strconcat("jostle.", program->name ? program->name : file, NULL);
    g_string_append(out, "    <testcase");
    write_attribute(out, "classname", class);
    write_attribute(out, "name", test->name);
    write_time(out, (double)test->spent / 1e9);
    if (test->verdict == VERDICT_PASSED && !test->skipped) {
        g_string_append(out, "/>\n");
        return;
    }
    g_string_append(out, ">\n");
    if (test->verdict == VERDICT_FAILED) {
        write_failures(out, test);
    } else {
        g_autofree char *message = test->skipped
                                       ? g_strdup("its runner skipped it")
                                       : g_strconcat("inconclusive: ", test->message, NULL);
        g_string_append(out, "      <skipped");
        write_attribute(out, "message", message);
        g_string_append(out, "/>\n");
    }
    g_string_append(out, "    </testcase>\n");
}

bool suite_write_junit(const struct suite *suite, const char *path, GError **error)
{
    const struct suite_counts counts = suite_count(suite);
    g_autoptr(GString) out = g_string_new(NULL);
    g_string_printf(out,
                    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite "
                    "name=\"jostle\" tests=\"%u\" failures=\"%u\" errors=\"0\" skipped=\"%u\"",
                    suite->tests->len, counts.failed, counts.inconclusive + counts.skipped);
    write_time(out, suite->seconds);
    g_string_append(out, ">\n");
    for (guint i = 0; i < suite->tests->len; i++)
        write_case(out, suite->tests->pdata[i]);
    g_string_append(out, "  </testsuite>\n</testsuites>\n");
    /* Not by renaming, as the path may be a link or a pipe. */
    FILE *file = fopen(path, "we");
    const bool written = file && fwrite(out->str, 1, out->len, file) == out->len;
    return ((!file || fclose(file) == 0) && written) ||
           fail(error, "cannot write %s (%s); give --junit another path", path, g_strerror(errno));
}
