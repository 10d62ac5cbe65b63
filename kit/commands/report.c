/* jostle report: renders saved findings. */
#include "reports/report.h"
#include "base/message.h"
#include "command.h"
#include "finding/finding.h"

#include <errno.h>

static bool load_all(GPtrArray *findings, char *const *paths, bool with_events, GError **error)
{
    for (; *paths; paths++)
        if (!finding_load_all(findings, *paths, error))
            return false;
    for (guint i = 0; with_events && i < findings->len; i++)
        if (!finding_load_timeline(findings->pdata[i], error))
            return false;
    return true;
}

static int run_report(int argc, char **argv, GError **error)
{
    g_autofree char *name = NULL;
    g_autofree char *names = report_format_names();
    g_autofree char *help = g_strdup_printf("One of %s (default text)", names);
    const GOptionEntry entries[] = {
        {"format", 0, 0, G_OPTION_ARG_STRING, &name, help, "FORMAT"},
        {0},
    };
    g_auto(GStrv) paths = NULL;
    g_auto(GStrv) rest = NULL;
    if (!command_parse(argc, argv, entries, &paths, &rest, error))
        return STATUS_ERROR;
    if (!paths || !paths[0] || rest) {
        fail(error, "report takes one or more findings, as in: jostle report jostle-out/*");
        return STATUS_ERROR;
    }
    const struct report_format *format = report_format_named(name ? name : "text", error);
    g_autoptr(GPtrArray) findings = g_ptr_array_new_with_free_func((GDestroyNotify)finding_free);
    if (!format || !load_all(findings, paths, format->needs_events, error))
        return STATUS_ERROR;
    g_autofree char *text = report_render(format, (const struct finding *const *)findings->pdata,
                                          findings->len, stdout);
    if (fputs(text, stdout) < 0 || fflush(stdout) != 0) {
        fail(error, "cannot write the report: %s; send it somewhere else", g_strerror(errno));
        return STATUS_ERROR;
    }
    return STATUS_PASSED;
}

COMMAND(report) = {
    .name = "report",
    .usage = "FINDING...",
    .summary = "Render findings to standard output, merged by cause",
    .examples = "  jostle report jostle-out/deadlock-3f9a --format html > deadlock.html\n"
                "  jostle report jostle-out --format junit > jostle.xml\n",
    .run = run_report,
};
