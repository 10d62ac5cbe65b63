#include "source.h"
#include "finding/schema.h"
#include "finding/words.h"

#include <glib/gstdio.h>

enum { LONGEST_LINE = 240, LARGEST_FILE = 32 << 20, MOST_LINES = 20000 };

GPtrArray *source_read_lines(const char *file)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    GStatBuf status;
    g_autofree char *text = NULL;
    if (g_stat(file, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > LARGEST_FILE ||
        !g_file_get_contents(file, &text, NULL, NULL))
        return lines;
    for (const char *start = text; *start;) {
        const char *end = strchrnul(start, '\n');
        g_ptr_array_add(lines,
                        g_strchomp(g_strndup(start, MIN((size_t)(end - start), LONGEST_LINE))));
        start = *end ? end + 1 : end;
    }
    return lines;
}

static void add_lines(struct finding *finding, const char *file, GHashTable *wanted)
{
    g_autoptr(GPtrArray) lines = source_read_lines(file);
    if (lines->len == 0)
        return;
    struct finding_source *source = FINDING_ADD(finding->sources, source);
    source->file = g_strdup(file);
    for (uint32_t number = 1; number <= lines->len; number++)
        if (g_hash_table_contains(wanted, GUINT_TO_POINTER(number)))
            *FINDING_ADD(source->lines, line) =
                (struct finding_line){number, g_steal_pointer(&lines->pdata[number - 1])};
}

/* Returns whether the frame's line is new to `files`. */
static bool want_line(GHashTable *files, const struct finding_frame *frame)
{
    GHashTable *wanted = g_hash_table_lookup(files, frame->file);
    if (!wanted)
        g_hash_table_insert(files, frame->file, wanted = g_hash_table_new(NULL, NULL));
    return g_hash_table_add(wanted, GUINT_TO_POINTER(frame->line));
}

static void remove_item(GArray *list, guint index, const struct field *fields)
{
    schema_clear(list->data + (size_t)index * g_array_get_element_size(list), fields);
    g_array_remove_index(list, index);
}

void source_add_excerpts(struct finding *finding)
{
    while (finding->sources->len)
        remove_item(finding->sources, finding->sources->len - 1, finding_source_fields);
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

#define WORD "[A-Za-z_]\\w*+"
#define SUFFIX "(?:(?:->|\\.)" WORD "(?!\\()|\\[[^][]+\\])"
/* What follows `new` is a type. */
#define START "(?<![\\w.>])(?<!\\bnew )"
#define PATH START "(" WORD SUFFIX "*+)"
#define MEMBER START "(" WORD SUFFIX "++)"
#define ADDRESS_PASSED_TO(words) "(?i:" words ")\\w*\\(\\s*&" PATH "\\s*[,)]"
/* Go's `atomic` is a package, whose functions take an address. */
#define METHOD(words) "(?!atomic\\.)" PATH "(?:\\.|->)(?i:" words ")\\w*\\("

#define ATOMIC_OBJECT                      \
    ADDRESS_PASSED_TO("atomic\\.?|__sync") \
    "|" METHOD("load|store|fetch_|exchange|compare_exchange|swap|lock|try_lock|compareand")

#define ASSIGNED "\\s*(?:[-+|&^]?=(?!=)|\\+\\+|--)"

/* Each alternative has one group: the expression. */
static const char *pattern_for(uint32_t operation)
{
    const uint32_t effects = operation_effects(operation);
    if (operation == OP_CHANNEL_SEND)
        return "(?|" PATH "\\s*<-)";
    if (operation == OP_CHANNEL_RECEIVE)
        return "(?:<-\\s*|\\brange\\s+)(" WORD "(?:\\." WORD "|\\(\\))*+)(?![(\\[])";
    if (operation == OP_CHANNEL_CLOSE)
        return "\\bclose\\(" PATH "\\)";
    if (operation == OP_GROUP_ADD || operation == OP_TIMER_SET)
        return METHOD("add|done|go|stop|reset");
    if (effects & EFFECT_LOCK)
        return "(?|" ADDRESS_PASSED_TO("lock") "|" METHOD(
            "r?lock|r?unlock|try_lock") "|"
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
            "wait|notify|signal|broadcast") ")";
    if (operation == OP_ATOMIC)
        return "(?|" ATOMIC_OBJECT "|" MEMBER "|^\\s*" PATH
               "\\s*(?:\\+\\+|--|[-+|&^]?=\\s*\\w+);$)";
    if (operation == OP_STORE)
        return "(?|" ATOMIC_OBJECT "|" MEMBER ASSIGNED "|^\\s*" PATH ASSIGNED ")";
    return "(?|" ATOMIC_OBJECT "|" MEMBER "|^\\s*return\\s+(" WORD ");$)";
}

/* Compiling a pattern takes a hundred times as long as matching a line, so each is kept. */
static const GRegex *compiled(const char *pattern)
{
    static GMutex lock;
    static GHashTable *regexes;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    if (!regexes)
        regexes = g_hash_table_new(g_str_hash, g_str_equal);
    GRegex *regex = g_hash_table_lookup(regexes, pattern);
    if (!regex)
        g_hash_table_insert(regexes, g_strdup(pattern),
                            regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL));
    return regex;
}

/* What the one group of `pattern` matches in the line, unless it matches different things. */
static char *only_match(const char *line, const char *pattern)
{
    const GRegex *regex = compiled(pattern);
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

/* A line that also reads through a bare pointer or from an array may be making that access. */
char *source_object_name(const char *line, uint32_t operation)
{
    g_autofree char *name = only_match(line, pattern_for(operation));
    if (!name || operation != OP_LOAD)
        return g_steal_pointer(&name);
    g_auto(GStrv) pieces = g_strsplit(line, name, -1);
    g_autofree char *rest = g_strjoinv("x", pieces);
    return g_regex_match(compiled("\\w\\[|(?:^|[(,=!&|]|return)\\s*\\*[\\w(]"), rest, 0, NULL)
               ? NULL
               : g_steal_pointer(&name);
}

bool source_names_package(const char *file, const char *name)
{
    if (!g_str_has_suffix(file, ".go"))
        return false;
    g_autofree char *word = g_regex_escape_string(name, (int)strcspn(name, ".["));
    g_autofree char *pattern = g_strdup_printf("[\"/]%s(?:[/.]v\\d+)?\"|\\b%s\\s+\"", word, word);
    g_autoptr(GRegex) import = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GPtrArray) lines = source_read_lines(file);
    for (guint i = 0; i < lines->len && !g_str_has_prefix(lines->pdata[i], "func"); i++)
        if (g_regex_match(import, lines->pdata[i], 0, NULL))
            return true;
    return false;
}

#define ARGUMENT(words) \
    "[(,{]\\s*&?(?=(?:[\\w.>\\[\\]-]*[.>])?\\w*(?i:" words ")\\w*(?:\\[[^][]*\\])?\\s*[,)}])" PATH

char *source_argument_name(const char *line, uint32_t operation)
{
    const uint32_t effects = operation_effects(operation);
    char *name = source_object_name(line, operation);
    if (name && !(effects & EFFECT_INSTRUCTION))
        return name;
    g_free(name);
    if (effects & EFFECT_INSTRUCTION)
        return only_match(line, "(?|\\(\\s*&" PATH "\\s*[,)]|" ATOMIC_OBJECT ")");
    if (effects & EFFECT_LOCK)
        return effects & EFFECT_ACQUIRE ? only_match(line, ARGUMENT("lock|mutex|mtx|\\bmu_?\\b"))
                                        : NULL;
    if (operation == OP_COND_WAIT || operation == OP_COND_SIGNAL)
        return only_match(line, ARGUMENT("cond|cv"));
    return operation == OP_SEM_WAIT || operation == OP_SEM_POST ? only_match(line, ARGUMENT("sem"))
                                                                : NULL;
}

#define RECEIVER "(?<![\\w.@$)\\]])([@$]*" WORD "(?:(?:\\.|::)" WORD "|\\[[^][]*\\])*)"

char *source_script_object_name(const char *line, uint32_t operation)
{
    const char *pattern = operation == OP_MUTEX_LOCK ? RECEIVER
                              "\\.(?:try_lock|lock|synchronize|acquire)\\b"
                          : operation == OP_QUEUE_PUT  ? RECEIVER "(?:\\s*<<|\\.(?:push|put)\\b)"
                          : operation == OP_QUEUE_TAKE ? RECEIVER "\\.(?:pop|get|shift)\\b"
                                                       : NULL;
    return pattern ? only_match(line, pattern) : NULL;
}

char *source_receiver_name(const char *line, const char *method)
{
    g_autofree char *quoted = g_regex_escape_string(method, -1);
    g_autofree char *pattern = g_strconcat(
        "(?|" RECEIVER "\\.", quoted, "\\b",
        g_str_equal(method, "push") ? "|" RECEIVER "\\s*<<" : "",
        g_str_equal(method, "acquire") ? "|^\\s*with\\s+" RECEIVER "\\s*:" : "", ")", NULL);
    return only_match(line, pattern);
}
