/* The suite's page: a table that can be filtered and sorted, with a link to each finding's page. */
#include "base/embed.h"
#include "base/message.h"
#include "base/quote.h"
#include "finding/environment.h"
#include "finding/words.h"
#include "reports/html.h"
#include "reports/report.h"
#include "show.h"

#include <errno.h>
#include <inttypes.h>

EMBED(table_script, "kit/suites/show/page.js");
EMBED(table_style, "kit/suites/show/page.css");

static void write_text(GString *out, const char *text)
{
    g_autofree char *safe = printable_text(text);
    g_autofree char *escaped = g_markup_escape_text(safe, -1);
    g_string_append(out, escaped);
}

static bool save(const char *path, const char *text, GError **error)
{
    g_autoptr(GError) problem = NULL;
    return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0666, &problem) ||
           fail(error, "cannot write a page of the report (%s); choose another folder with --out",
                problem->message);
}

static bool save_finding_page(const struct finding *finding, GError **error)
{
    g_autofree char *path = g_strconcat(finding->folder, ".html", NULL);
    g_autofree char *text = report_render(report_format_named("html", NULL), &finding, 1, NULL);
    return save(path, text, error);
}

static void write_failure(GString *out, const struct test_failure *failure)
{
    g_autofree char *name = g_path_get_basename(failure->finding->folder);
    g_autofree char *link = g_uri_escape_string(name, NULL, false);
    g_autofree char *what = failure_words(failure->finding);
    g_string_append_printf(out, "<p><a href=\"%s.html\">", link);
    write_text(out, name);
    g_string_append(out, "</a> ");
    write_text(out, what);
    g_string_append_printf(out, "; the test %s</p>", diagnosis_words(failure->diagnosis));
}

static void write_row(GString *out, const struct suite *suite, const struct test *test)
{
    const bool is_quiet = test->verdict == VERDICT_PASSED && (!test->searched || test->skipped);
    const char *group = !is_quiet       ? verdict_name(test->verdict)
                        : test->skipped ? "skipped"
                                        : "quiet";
    g_string_append_printf(out, "<tr class=\"%s\"><td><span>%s</span></td><td><code>", group,
                           test_result_word(test));
    write_text(out, test->name);
    g_string_append(out, "</code>");
    if (test_origin(suite, test)) {
        g_string_append(out, " in ");
        write_text(out, test_origin(suite, test));
    }
    const struct test_failure *failure = NULL;
    for (guint i = 0; (failure = test_failure_at(test, i)); i++)
        write_failure(out, failure);
    if (test->message) {
        g_string_append(out, "<p>");
        write_text(out, test->message);
        g_string_append(out, "</p>");
    }
    char seconds[G_ASCII_DTOSTR_BUF_SIZE];
    g_string_append_printf(
        out, "</td><td>%" PRIu64 "</td><td>%" PRIu64 "</td><td>%s</td></tr>\n", test->runs,
        test->schedules,
        g_ascii_formatd(seconds, sizeof seconds, "%.2f", (double)test->spent / 1e9));
}

static void write_filters(GString *out, const struct suite *suite)
{
    const struct suite_counts counts = suite_count(suite);
    const struct {
        const char *group, *label;
        guint count;
    } filters[] = {
        {"failed", "failed", counts.failed},
        {"inconclusive", "inconclusive", counts.inconclusive},
        {"passed", "passed a search", counts.searched},
        {"quiet", "had nothing to reorder", counts.passed - counts.searched - counts.skipped},
        {"skipped", "skipped", counts.skipped}};
    g_string_append(out, "<div class=\"controls\"><input type=\"search\" "
                         "placeholder=\"Filter by name\" aria-label=\"Filter by name\">\n");
    for (size_t i = 0; i < G_N_ELEMENTS(filters); i++)
        if (filters[i].count)
            g_string_append_printf(
                out, "<label><input type=\"checkbox\" value=\"%s\" checked> %u %s</label>\n",
                filters[i].group, filters[i].count, filters[i].label);
    g_string_append(out, "<output></output></div>\n");
}

static void write_page(GString *out, const struct suite *suite)
{
    const struct suite_settings *settings = suite->settings;
    g_autofree char *summary = suite_summary(suite);
    g_autofree char *command =
        settings->each ? g_strdup(settings->each) : shell_command(settings->trial.target->argv);
    g_autoptr(GString) shown = g_string_new(command);
    g_auto(GStrv) environment = environment_with_typed(settings->trial.target);
    environment_redact(shown, environment, settings->trial.keep_env);
    html_begin(out, summary, table_style, table_script);
    g_string_append(out, "<h1>");
    write_text(out, summary);
    g_string_append(out, "</h1>\n<p><code>");
    write_text(out, shown->str);
    g_string_append_printf(out, "</code> with seed %" PRIu64 "</p>\n",
                           settings->trial.hunt.search.seed);
    for (guint i = 0; i < suite->remarks->len; i++) {
        g_string_append(out, "<p class=\"help\">");
        write_text(out, suite->remarks->pdata[i]);
        g_string_append(out, "</p>\n");
    }
    write_filters(out, suite);
    g_string_append(out, "<table>\n<thead><tr>");
    static const char *const columns[] = {"Result", "Test", "Runs", "Schedules", "Seconds"};
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        g_string_append_printf(out, "<th scope=\"col\"><button>%s</button></th>", columns[i]);
    g_string_append(out, "</tr></thead>\n<tbody>\n");
    g_autoptr(GPtrArray) ranked = suite_ranked_tests(suite);
    for (guint i = 0; i < ranked->len; i++)
        write_row(out, suite, ranked->pdata[i]);
    g_string_append(out, "</tbody>\n</table>\n");
    html_end(out, table_script);
}

char *suite_write_page(const struct suite *suite, GError **error)
{
    const struct trial_settings *settings = &suite->settings->trial;
    const struct search_settings *search = &settings->hunt.search;
    if (g_mkdir_with_parents(settings->out, 0777) != 0) {
        fail(error, "cannot make %s (%s); choose another folder with --out", settings->out,
             g_strerror(errno));
        return NULL;
    }
    for (guint i = 0; i < suite->tests->len; i++) {
        const struct test_failure *failure = NULL;
        for (guint k = 0; (failure = test_failure_at(suite->tests->pdata[i], k)); k++)
            if (!save_finding_page(failure->finding, error))
                return NULL;
    }
    /* Shards may share the folder. */
    g_autofree char *name = search->shards > 1 ? g_strdup_printf("suite-%u.html", search->shard + 1)
                                               : g_strdup("suite.html");
    g_autofree char *path = g_build_filename(settings->out, name, NULL);
    g_autoptr(GString) out = g_string_new(NULL);
    write_page(out, suite);
    return save(path, out->str, error) ? g_steal_pointer(&path) : NULL;
}
