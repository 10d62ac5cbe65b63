#include "report.h"
#include "base/message.h"
#include "finding/finding.h"

#include <sys/ioctl.h>
#include <unistd.h>

enum { NARROWEST = 40, USUAL_WIDTH = 80 };

extern const struct report_format *const __start_jostle_formats[];
extern const struct report_format *const __stop_jostle_formats[];

const struct report_format *report_format_at(size_t index)
{
    const size_t count =
        ((uintptr_t)__stop_jostle_formats - (uintptr_t)__start_jostle_formats) / sizeof(void *);
    return index < count ? __start_jostle_formats[index] : NULL;
}

char *report_format_names(void)
{
    GString *names = g_string_new(NULL);
    for (size_t i = 0; report_format_at(i); i++)
        g_string_append_printf(names, "%s%s", i ? ", " : "", report_format_at(i)->name);
    return g_string_free(names, false);
}

const struct report_format *report_format_named(const char *name, GError **error)
{
    for (size_t i = 0; report_format_at(i); i++)
        if (g_str_equal(report_format_at(i)->name, name))
            return report_format_at(i);
    g_autofree char *names = report_format_names();
    fail(error, "there is no report format '%s'; use one of %s", name, names);
    return NULL;
}

static bool is_better(const struct finding *a, const struct finding *b)
{
    const bool a_repeats = a->history.reproduced == a->history.replays;
    const bool b_repeats = b->history.reproduced == b->history.replays;
    return a_repeats != b_repeats ? a_repeats : a->schedule->len < b->schedule->len;
}

/* A cause such as "exit status 1" says nothing about which program it was. */
static bool has_same_cause(const struct finding *a, const struct finding *b)
{
    g_autofree char *a_program = g_path_get_basename(a->target->argv[0]);
    g_autofree char *b_program = g_path_get_basename(b->target->argv[0]);
    return a->failure.kind == b->failure.kind && a->failure.cause == b->failure.cause &&
           g_str_equal(a_program, b_program) &&
           g_strv_equal((const char *const *)a->target->argv + 1,
                        (const char *const *)b->target->argv + 1) &&
           g_strcmp0(a->test, b->test) == 0;
}

static size_t merge(struct report_entry *entries, const struct finding *const *findings,
                    size_t count)
{
    size_t causes = 0;
    for (size_t i = 0; i < count; i++) {
        struct report_entry *entry = entries;
        while (entry < entries + causes && !has_same_cause(entry->finding, findings[i]))
            entry++;
        if (entry == entries + causes)
            entries[causes++] = (struct report_entry){.finding = findings[i]};
        else if (is_better(findings[i], entry->finding))
            entry->finding = findings[i];
        entry->count++;
        entry->times_seen += findings[i]->history.times_seen;
        entry->runs_seen += findings[i]->history.runs_seen;
    }
    return causes;
}

static void fit_to_stream(struct report *report, FILE *stream)
{
    const bool terminal = stream && isatty(fileno(stream));
    const char *no_colour = g_getenv("NO_COLOR");
    const char *columns = stream ? g_getenv("COLUMNS") : NULL;
    guint64 width = 0;
    struct winsize size;
    if (!(columns && g_ascii_string_to_unsigned(columns, 10, 1, G_MAXUINT16, &width, NULL)) &&
        terminal)
        width = ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col
                                                                             : USUAL_WIDTH;
    report->width = width ? (unsigned)MAX(width, NARROWEST) : 0;
    report->colour =
        terminal && !(no_colour && *no_colour) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

char *report_render(const struct report_format *format, const struct finding *const *findings,
                    size_t count, FILE *stream)
{
    g_autofree struct report_entry *entries = g_new(struct report_entry, count);
    struct report report = {.entries = entries, .count = merge(entries, findings, count)};
    fit_to_stream(&report, stream);
    GString *out = g_string_new(NULL);
    format->write(out, &report);
    return g_string_free(out, false);
}

char *report_plain_text(const struct report_entry *entry)
{
    GString *out = g_string_new(NULL);
    report_format_named("text", NULL)->write(out, &(struct report){.entries = entry, .count = 1});
    return g_string_free(out, false);
}

static void print(const struct finding *finding, FILE *stream, bool story_only)
{
    struct report_entry entry;
    struct report report = {
        .entries = &entry, .count = merge(&entry, &finding, 1), .story_only = story_only};
    g_autoptr(GString) out = g_string_new(NULL);
    fit_to_stream(&report, stream);
    report_format_named("text", NULL)->write(out, &report);
    fputs(out->str, stream);
}

void finding_print(const struct finding *finding, FILE *stream)
{
    print(finding, stream, false);
}

void finding_print_story(const struct finding *finding, FILE *stream)
{
    print(finding, stream, true);
}
