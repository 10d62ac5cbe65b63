#include "source.h"
#include "../../reports/words.h"
#include "../driver/finding_schema.h"

#include <glib/gstdio.h>

enum { CONTEXT_LINES = 2, LONGEST_LINE = 240, LARGEST_FILE = 32 << 20, MOST_LINES = 20000 };

static void add_lines(struct finding *finding, const char *file, GHashTable *wanted)
{
    GStatBuf status;
    g_autofree char *text = NULL;
    if (g_stat(file, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > LARGEST_FILE ||
        !g_file_get_contents(file, &text, NULL, NULL))
        return;
    struct finding_source *source = FINDING_ADD(finding->sources, source);
    source->file = g_strdup(file);
    uint32_t number = 1;
    for (const char *start = text; *start; number++) {
        const char *end = strchrnul(start, '\n');
        if (g_hash_table_contains(wanted, GUINT_TO_POINTER(number))) {
            struct finding_line *line = FINDING_ADD(source->lines, line);
            line->number = number;
            line->text = g_strchomp(g_strndup(start, MIN((size_t)(end - start), LONGEST_LINE)));
        }
        start = *end ? end + 1 : end;
    }
}

void source_add_excerpts(struct finding *finding)
{
    g_autoptr(GHashTable) files =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_hash_table_unref);
    size_t lines = 0;
    for (guint i = 0; i < finding->locations->len && lines < MOST_LINES; i++) {
        const struct finding_frame *frame = location_frame(finding, i);
        if (!frame || !frame->file || frame->line == 0)
            continue;
        GHashTable *wanted = g_hash_table_lookup(files, frame->file);
        if (!wanted)
            g_hash_table_insert(files, frame->file, wanted = g_hash_table_new(NULL, NULL));
        for (uint32_t step = 0; step <= 2 * CONTEXT_LINES; step++)
            lines += (size_t)g_hash_table_add(wanted,
                                              GUINT_TO_POINTER(frame->line - CONTEXT_LINES + step));
    }
    GList *names = g_list_sort(g_hash_table_get_keys(files), (GCompareFunc)strcmp);
    for (const GList *name = names; name; name = name->next)
        add_lines(finding, name->data, g_hash_table_lookup(files, name->data));
    g_list_free(names);
}

#define WORD "[A-Za-z_]\\w*+"
#define SUFFIX "(?:(?:->|\\.)" WORD "(?!\\()|\\[[^][]*\\])"
#define PATH "(?<![\\w.>])(" WORD SUFFIX "*+)"
#define MEMBER "(?<![\\w.>])(" WORD SUFFIX "++)"
#define ADDRESS_PASSED_TO(words) "(?i:" words ")\\w*\\(\\s*&" PATH "\\s*[,)]"
#define METHOD(words) PATH "(?:\\.|->)(?:" words ")\\w*\\("

/* Each alternative has one group: the expression. */
static const char *pattern_for(uint32_t operation)
{
    const uint32_t effects = operation_effects(operation);
    if (effects & EFFECT_LOCK)
        return "(?|" ADDRESS_PASSED_TO("lock") "|" METHOD(
            "lock|unlock|try_lock") "|"
                                    "(?:lock_guard|unique_lock|scoped_lock|shared_lock)[^(]*"
                                    "\\(" PATH "\\))";
    if (!(effects & EFFECT_INSTRUCTION))
        return "(?|" ADDRESS_PASSED_TO("wait|signal|broadcast|post|once") "|" METHOD(
            "wait|notify") ")";
    return "(?|" ADDRESS_PASSED_TO("atomic|__sync") "|" METHOD(
        "load|store|fetch_|exchange|compare_exchange|swap") "|" MEMBER ")";
}

char *source_object_name(const char *line, uint32_t operation)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern_for(operation), G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_autofree char *name = NULL;
    for (g_regex_match(regex, line, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *candidate = g_match_info_fetch(match, 1);
        if (name && !g_str_equal(name, candidate))
            return NULL;
        if (!name)
            name = g_steal_pointer(&candidate);
    }
    return g_steal_pointer(&name);
}
