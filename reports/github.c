/* GitHub Actions workflow commands, which put the story on the lines of a pull request. */
#include "base/quote.h"
#include "finding/words.h"
#include "report.h"

/* A property also escapes what separates properties. */
static void write_escaped(GString *out, const char *text, bool is_property)
{
    g_autofree char *shown = printable_text(text);
    for (const char *c = shown; *c; c++) {
        if (strchr(is_property ? "%\n:," : "%\n", *c))
            g_string_append_printf(out, "%%%02X", (unsigned)*c);
        else
            g_string_append_c(out, *c);
    }
}

static const char *workspace_path(const struct finding *finding, const char *file)
{
    const char *root = g_getenv("GITHUB_WORKSPACE");
    if (root && g_str_has_prefix(file, root) && file[strlen(root)] == '/')
        return file + strlen(root) + 1;
    return short_path(finding, file);
}

static void annotate(GString *out, const char *level, const struct finding *finding,
                     uint32_t location, const char *title, const char *message)
{
    g_string_append_printf(out, "::%s ", level);
    if (location_is_own(finding, location)) {
        const struct finding_frame *frame = location_frame(finding, location);
        g_string_append(out, "file=");
        write_escaped(out, workspace_path(finding, frame->file), true);
        g_string_append_printf(out, ",line=%u,", frame->line);
    }
    g_string_append(out, "title=");
    write_escaped(out, title, true);
    g_string_append(out, "::");
    write_escaped(out, message, false);
    g_string_append_c(out, '\n');
}

static void write_entry(GString *out, const struct report_entry *entry)
{
    const struct finding *finding = entry->finding;
    g_autofree char *failure = failure_words(finding);
    g_autofree char *title = g_strconcat("jostle: ", failure, NULL);
    g_autofree char *text = report_plain_text(entry);
    uint32_t first = INDEX_NONE;
    FINDING_EACH (sentence, sentence, finding->story)
        if (first == INDEX_NONE && location_is_own(finding, sentence->location))
            first = sentence->location;
    annotate(out, "error", finding, first, title, g_strchomp(text));
    unsigned number = 0;
    FINDING_EACH (sentence, sentence, finding->story) {
        g_autofree char *part = g_strdup_printf("%s, step %u", title, ++number);
        if (sentence->location != first && location_is_own(finding, sentence->location))
            annotate(out, "notice", finding, sentence->location, part, sentence->text);
    }
}

static void write_github(GString *out, const struct report *report)
{
    for (size_t i = 0; i < report->count; i++)
        write_entry(out, &report->entries[i]);
}

REPORT_FORMAT(github) = {.name = "github", .write = write_github};
