/* JUnit XML: one failed test case for each cause. */
#include "base/quote.h"
#include "finding/words.h"
#include "report.h"

static void write_case(GString *out, const struct report_entry *entry)
{
    const struct finding *finding = entry->finding;
    g_autofree char *program = g_path_get_basename(finding->target->argv[0]);
    g_autofree char *command = shell_command(finding->target->argv);
    g_autofree char *failure = failure_words(finding);
    /* Servers take cases of one name for one test, so the name tells the causes apart. */
    g_autofree char *name =
        g_strdup_printf("%s [%s %04x]", finding->test ? finding->test : command,
                        failure_kind_name(finding->failure.kind), finding_tag(finding));
    g_autofree char *class_text = printable_text(program);
    g_autofree char *name_text = printable_text(name);
    g_autofree char *message = printable_text(failure);
    g_autofree char *text = report_plain_text(entry);
    char seconds[G_ASCII_DTOSTR_BUF_SIZE];
    g_autofree char *element = g_markup_printf_escaped(
        "    <testcase classname=\"jostle.%s\" name=\"%s\" time=\"%s\">\n"
        "      <failure type=\"%s\" message=\"%s\">%s</failure>\n"
        "    </testcase>\n",
        class_text, name_text,
        g_ascii_formatd(seconds, sizeof seconds, "%.3f", finding->history.seconds),
        failure_kind_name(finding->failure.kind), message, text);
    g_string_append(out, element);
}

static void write_junit(GString *out, const struct report *report)
{
    g_string_append_printf(
        out,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
        "  <testsuite name=\"jostle\" tests=\"%zu\" failures=\"%zu\" errors=\"0\">\n",
        report->count, report->count);
    for (size_t i = 0; i < report->count; i++)
        write_case(out, &report->entries[i]);
    g_string_append(out, "  </testsuite>\n</testsuites>\n");
}

REPORT_FORMAT(junit) = {.name = "junit", .write = write_junit};
