#include "source.h"
#include "finding/schema.h"
#include "finding/words.h"

#include <glib/gstdio.h>

enum { LONGEST_LINE = 240, LARGEST_FILE = 32 << 20, MOST_LINES = 20000 };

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

/* Returns whether the frame's line is new to `files`. */
static bool want_line(GHashTable *files, const struct finding_frame *frame)
{
    GHashTable *wanted = g_hash_table_lookup(files, frame->file);
    if (!wanted)
        g_hash_table_insert(files, frame->file, wanted = g_hash_table_new(NULL, NULL));
    return g_hash_table_add(wanted, GUINT_TO_POINTER(frame->line));
}

void source_add_excerpts(struct finding *finding)
{
    g_autoptr(GHashTable) files =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_hash_table_unref);
    size_t lines = 0;
    FINDING_EACH (location, location, finding->locations)
        FINDING_EACH (frame, frame, location->frames)
            if (lines < MOST_LINES && frame_is_own(frame))
                lines += want_line(files, frame);
    GList *names = g_list_sort(g_hash_table_get_keys(files), (GCompareFunc)strcmp);
    for (const GList *name = names; name; name = name->next)
        add_lines(finding, name->data, g_hash_table_lookup(files, name->data));
    g_list_free(names);
}

static void keep_digest(struct finding *finding, const struct finding_place *place)
{
    struct finding_frame *frame = (struct finding_frame *)location_frame(finding, place->location);
    if (frame)
        frame->line_digest = finding_line_digest(finding, frame);
}

static void remove_item(GArray *list, guint index, const struct field *fields)
{
    schema_clear(list->data + (size_t)index * g_array_get_element_size(list), fields);
    g_array_remove_index(list, index);
}

void source_keep_quoted(struct finding *finding)
{
    FINDING_EACH (intervention, intervention, finding->schedule) {
        keep_digest(finding, &intervention->at);
        keep_digest(finding, &intervention->until);
    }
    g_autoptr(GHashTable) quoted = g_hash_table_new(NULL, NULL);
    FINDING_EACH (sentence, sentence, finding->story) {
        const struct finding_frame *frame = location_frame(finding, sentence->location);
        if (frame)
            g_hash_table_add(quoted,
                             (void *)finding_source_line(finding, frame->file, frame->line));
    }
    for (guint file = finding->sources->len; file-- > 0;) {
        GArray *lines = FINDING_ITEM(finding->sources, source, file)->lines;
        for (guint i = lines->len; i-- > 0;)
            if (!g_hash_table_contains(quoted, FINDING_ITEM(lines, line, i)->text))
                remove_item(lines, i, finding_line_fields);
        if (lines->len == 0)
            remove_item(finding->sources, file, finding_source_fields);
    }
}

void source_find_read_only_opens(struct finding *finding)
{
    g_autoptr(GRegex) reads =
        g_regex_new("^(?!.*O_CREAT).*open.*(O_RDONLY|, \"r[be]*\"\\))", G_REGEX_RAW, 0, NULL);
    FINDING_EACH (event, event, finding->events) {
        const struct finding_frame *frame =
            event->operation == OP_FILE_CHANGE ? location_frame(finding, event->location) : NULL;
        const char *line = frame ? finding_source_line(finding, frame->file, frame->line) : NULL;
        if (line && g_regex_match(reads, line, 0, NULL))
            event->operation = OP_FILE_LOOK;
    }
}

#define WORD "[A-Za-z_]\\w*+"
#define SUFFIX "(?:(?:->|\\.)" WORD "(?!\\()|\\[[^][]*\\])"
#define PATH "(?<![\\w.>])(" WORD SUFFIX "*+)"
#define MEMBER "(?<![\\w.>])(" WORD SUFFIX "++)"
#define ADDRESS_PASSED_TO(words) "(?i:" words ")\\w*\\(\\s*&" PATH "\\s*[,)]"
#define METHOD(words) PATH "(?:\\.|->)(?:" words ")\\w*\\("

#define ATOMIC_OBJECT                  \
    ADDRESS_PASSED_TO("atomic|__sync") \
    "|" METHOD("load|store|fetch_|exchange|compare_exchange|swap|lock|try_lock")

#define ASSIGNED "\\s*(?:[-+|&^]?=(?!=)|\\+\\+|--)"

/* Each alternative has one group: the expression. */
static const char *pattern_for(uint32_t operation)
{
    const uint32_t effects = operation_effects(operation);
    if (effects & EFFECT_LOCK)
        return "(?|" ADDRESS_PASSED_TO("lock") "|" METHOD(
            "lock|unlock|try_lock") "|"
                                    "(?:lock_guard|unique_lock|scoped_lock|shared_lock)[^(]*"
                                    "\\(" PATH "\\))";
    if (operation == OP_FILE_LOOK || operation == OP_FILE_CHANGE)
        return "\\b(?:f?open|creat|unlink|remove|l?stat|access|mkdir|rmdir)\\(\\s*(?|" PATH
               "|(\"[^\"`]+\"))\\s*[,)]";
    /* A descriptor's number says more than a wrapper's `fd` does. */
    if (operation >= OP_READ && operation <= OP_FILE_LOCK)
        return "(?:read|write|recv|send|accept4?|connect|close|flock)\\(\\s*" MEMBER "\\s*[,)]";
    if (!(effects & EFFECT_INSTRUCTION))
        return "(?|" ADDRESS_PASSED_TO("wait|signal|broadcast|post|once") "|" METHOD(
            "wait|notify") ")";
    if (operation == OP_STORE)
        return "(?|" ATOMIC_OBJECT "|" MEMBER ASSIGNED "|^\\s*" PATH ASSIGNED ")";
    return "(?|" ATOMIC_OBJECT "|" MEMBER ")";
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
