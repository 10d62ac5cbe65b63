#include "symptom.h"

#include "protocol/place.h"
#include "symptom_formats.h"

#include <stdbool.h>
#include <stdlib.h>

enum {
    /* A longer message is a dump of data, which a report cannot show in a sentence. */
    LONGEST_MESSAGE = 300,
    /* A longer line is data too, and matching patterns against it could take quadratic time. */
    LONGEST_LINE = 2000,
    /* A program may still report on its threads and its totals after it has said what is wrong. */
    CLOSING_LINES = 20,
    /* The names before these last ones of a path may be those of another checkout. */
    NAMES_OF_A_PATH = 2
};

struct span {
    const char *start;
    const char *end;
};

static struct span span_of(const char *text)
{
    return (struct span){text, text + strlen(text)};
}

static const GRegex *regex_of(struct pattern *pattern)
{
    if (g_once_init_enter(&pattern->compiled))
        g_once_init_leave(&pattern->compiled, g_regex_new(pattern->regex,
                                                          G_REGEX_RAW | G_REGEX_MULTILINE |
                                                              G_REGEX_DUPNAMES | G_REGEX_NEWLINE_LF,
                                                          0, NULL));
    return pattern->compiled;
}

static GMatchInfo *find_unhinted(struct pattern *pattern, struct span text)
{
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match_full(regex_of(pattern), text.start, text.end - text.start, 0, 0, &match,
                              NULL)
               ? g_steal_pointer(&match)
               : NULL;
}

/* The first match, or NULL. The caller frees it. */
static GMatchInfo *find(struct pattern *pattern, struct span text)
{
    return memmem(text.start, (size_t)(text.end - text.start), pattern->hint, strlen(pattern->hint))
               ? find_unhinted(pattern, text)
               : NULL;
}

static bool has(struct pattern *pattern, const char *text)
{
    g_autoptr(GMatchInfo) match = find(pattern, span_of(text));
    return match;
}

static struct span matched(const GMatchInfo *match)
{
    int start = 0, end = 0;
    g_match_info_fetch_pos(match, 0, &start, &end);
    const char *text = g_match_info_get_string(match);
    return (struct span){text + start, text + end};
}

/* On one line, with single spaces. NULL if it is missing or empty. */
static char *group(const GMatchInfo *match, const char *name)
{
    g_autofree char *raw = g_match_info_fetch_named(match, name);
    g_autoptr(GString) text = g_string_new(NULL);
    for (const char *at = raw ? g_strstrip(raw) : ""; *at && text->len < LONGEST_MESSAGE; at++)
        if (!g_ascii_isspace(*at) || !g_ascii_isspace(at[1]))
            g_string_append_c(text, g_ascii_isspace(*at) ? ' ' : *at);
    return text->len ? g_strdup(text->str) : NULL;
}

/* Without colours, carriage returns, zero bytes or the ends of very long lines. */
static char *plain_text(GBytes *output)
{
    gsize size = 0;
    const char *data = output ? g_bytes_get_data(output, &size) : "";
    GString *kept = g_string_sized_new(size);
    for (size_t i = 0, column = 0; i < size; i++) {
        column = data[i] == '\n' ? 0 : column + 1;
        if (data[i] && data[i] != '\r' && column <= LONGEST_LINE)
            g_string_append_c(kept, data[i]);
    }
    char *text = g_string_free(kept, false);
    if (!strstr(text, colour.hint))
        return text;
    g_autofree char *coloured = text;
    text = g_regex_replace_literal(regex_of(&colour), coloured, -1, 0, "", 0, NULL);
    return text ? text : g_steal_pointer(&coloured);
}

static void take_place(struct symptom *symptom, const GMatchInfo *match)
{
    g_autofree char *line = group(match, "line");
    g_free(symptom->file);
    symptom->file = group(match, "file");
    symptom->line = line ? (uint32_t)strtoul(line, NULL, 10) : 0;
}

/* The innermost frame of the user's, or else the innermost. */
static void read_frames(struct symptom *symptom, struct pattern *frame, struct span text,
                        bool innermost_last)
{
    g_autoptr(GMatchInfo) match = find(frame, text);
    bool have_own = false;
    for (bool more = match; more && (innermost_last || !have_own);
         more = g_match_info_next(match, NULL)) {
        g_autofree char *file = group(match, "file");
        const bool own = file && !has(&library_file, file);
        if (own || (!have_own && (innermost_last || !symptom->file)))
            take_place(symptom, match);
        have_own |= own;
    }
}

/* The indented lines that end where `complaint` starts, with its own first line. */
static struct span frames_before(struct span text, struct span complaint)
{
    const char *start = complaint.start;
    for (const char *at = start - 1; at >= text.start; at--) {
        if (at > text.start && at[-1] != '\n')
            continue;
        if (*at != ' ')
            break;
        start = at;
    }
    return (struct span){start, complaint.end};
}

static void take_complaint(struct symptom *symptom, const struct complaint_format *format,
                           const GMatchInfo *match, struct span text)
{
    symptom->what = group(match, "what");
    if (!symptom->what)
        symptom->what = g_strdup(format->what);
    symptom->message = group(match, "message");
    take_place(symptom, match);
    const struct span complaint = matched(match);
    if (format->frame)
        read_frames(symptom, format->frame,
                    format->frames_first ? frames_before(text, complaint)
                    : format->needs_test ? text
                                         : (struct span){complaint.start, text.end},
                    format->frames_first || format->frames_outermost_first);
}

/* The match that names the cause: the first if one leads to others, and otherwise the last. */
static GMatchInfo *find_cause(struct complaint_format *format, struct span text)
{
    g_autoptr(GMatchInfo) match = find(&format->pattern, text);
    if (!match || format->spreads || format->needs_test)
        return g_steal_pointer(&match);
    do
        text.start = matched(match).start;
    while (g_match_info_next(match, NULL));
    return find_unhinted(&format->pattern, text);
}

/* In a test's details, the first format that matches. In a whole output, the one that matches
 * last, as an earlier complaint did not end the program. */
static bool read_complaint(struct symptom *symptom, struct span text)
{
    g_autoptr(GMatchInfo) best = NULL;
    const struct complaint_format *best_format = NULL;
    for (struct complaint_format *format = complaint_formats;
         format->pattern.regex && !(best && symptom->test); format++) {
        g_autoptr(GMatchInfo) match =
            format->needs_test && !symptom->test ? NULL : find_cause(format, text);
        if (match && (!best || matched(match).start > matched(best).end)) {
            g_clear_pointer(&best, g_match_info_unref);
            best = g_steal_pointer(&match);
            best_format = format;
        }
    }
    if (best)
        take_complaint(symptom, best_format, best, text);
    return best;
}

/* pytest heads a failure "Class.test", and spells it "file.py::Class::test" in its summary. */
static char *pytest_name(const char *heading, struct span rest)
{
    const int length = (int)strcspn(heading, "[");
    g_autoptr(GString) ending = g_string_new(NULL);
    g_string_printf(ending, ".%.*s", length, heading);
    g_string_replace(ending, ".", "::", 0);
    g_string_append(g_string_prepend(ending, ".py"), heading + length);
    const char *summary = g_strstr_len(rest.start, rest.end - rest.start, "short test summary");
    for (const char *at = summary; at && (at = strstr(at, ending->str)); at++) {
        const char *start = at, *end = at + ending->len;
        while (!g_ascii_isspace(start[-1]))
            start--;
        if (!*end || g_ascii_isspace(*end))
            return g_strndup(start, (size_t)(end - start));
    }
    return g_strdup(heading);
}

static char *test_name(const struct test_format *format, const GMatchInfo *match, struct span rest)
{
    g_autofree char *test = group(match, "test");
    g_autofree char *suite = group(match, "suite");
    if (test && format->named_in_summary)
        return pytest_name(test, rest);
    return suite && test ? g_strconcat(suite, format->joiner, test, NULL) : g_steal_pointer(&test);
}

static struct span details_of(const struct test_format *format, struct span before,
                              struct span after)
{
    struct span details = format->details_first ? before : after;
    const char *boundary = format->boundary
                               ? (format->details_first ? g_strrstr_len : g_strstr_len)(
                                     details.start, details.end - details.start, format->boundary)
                               : NULL;
    if (boundary)
        *(format->details_first ? &details.start : &details.end) = boundary;
    return details;
}

static void read_tests(GArray *symptoms, struct test_format *format, struct span text)
{
    g_autoptr(GMatchInfo) match = find(&format->heading, text);
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    const char *previous = text.start;
    for (bool more = match; more && symptoms->len < MOST_SYMPTOMS;) {
        const struct span heading = matched(match);
        g_autofree char *name = test_name(format, match, (struct span){heading.end, text.end});
        more = g_match_info_next(match, NULL);
        const struct span after = {heading.end, more ? matched(match).start : text.end};
        if (name && !g_hash_table_contains(names, name)) {
            struct symptom symptom = {.test = g_steal_pointer(&name)};
            g_hash_table_add(names, symptom.test);
            read_complaint(&symptom,
                           details_of(format, (struct span){previous, heading.start}, after));
            g_array_append_val(symptoms, symptom);
        }
        previous = heading.end;
    }
}

static void clear_symptom(void *element)
{
    const struct symptom *symptom = element;
    g_free(symptom->test);
    g_free(symptom->what);
    g_free(symptom->message);
    g_free(symptom->file);
}

GArray *symptoms_read(GBytes *output)
{
    GArray *symptoms = g_array_new(false, false, sizeof(struct symptom));
    g_array_set_clear_func(symptoms, clear_symptom);
    g_autofree char *text = plain_text(output);
    const struct span whole = span_of(text);
    for (struct test_format *format = test_formats; format->heading.regex && !symptoms->len;
         format++)
        read_tests(symptoms, format, whole);
    struct symptom only = {0};
    if (!symptoms->len && read_complaint(&only, whole))
        g_array_append_val(symptoms, only);
    return symptoms;
}

static uint64_t text_digest(uint64_t digest, const char *text)
{
    for (; text && *text; text++)
        digest = hash_mix(digest, (unsigned char)*text);
    return hash_mix(digest, 0);
}

/* Of a file with an extension, only its own name counts. */
static uint64_t path_digest(uint64_t digest, const char *path)
{
    if (has(&temporary_path, path) || g_str_has_prefix(path, g_get_tmp_dir()))
        return digest;
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    for (guint i = g_strv_length(names), taken = 0; i-- > 0 && taken < NAMES_OF_A_PATH;) {
        if (has(&lasting_name, names[i])) {
            digest = text_digest(digest, names[i]);
            taken++;
        }
        const char *dot = strchr(names[i], '.');
        if (dot && dot[1])
            break;
    }
    return digest;
}

static uint64_t subjects_digest(uint64_t digest, const char *text)
{
    g_autoptr(GMatchInfo) match = find(&subject, span_of(text));
    for (bool more = match; more; more = g_match_info_next(match, NULL)) {
        g_autofree char *word = group(match, "word");
        g_autofree char *path = group(match, "path");
        if (word && !has(&temporary_path, word))
            digest = text_digest(digest, word);
        else if (path)
            digest = path_digest(digest, path);
    }
    return digest;
}

uint64_t wording_digest(const char *text)
{
    g_autofree char *words =
        text ? g_regex_replace_literal(regex_of(&changing_words), text, -1, 0, "", 0, NULL) : NULL;
    if (!words)
        return 0;
    g_autoptr(GMatchInfo) match = find(&check_label, span_of(text));
    g_autofree char *label = match ? g_match_info_fetch(match, 0) : NULL;
    const uint64_t digest = subjects_digest(text_digest(1, words), text);
    return label ? text_digest(digest, label) : digest;
}

uint64_t symptom_digest(const struct symptom *symptom)
{
    const uint64_t digest = text_digest(text_digest(1, symptom->test), symptom->what);
    if (!symptom->file)
        return hash_mix(digest, wording_digest(symptom->message)) | 1;
    /* The folder may be a temporary one, or another checkout. */
    const char *slash = strrchr(symptom->file, '/');
    return hash_mix(text_digest(digest, slash ? slash + 1 : symptom->file), symptom->line) | 1;
}

char *last_complaint(GBytes *output)
{
    g_autofree char *text = plain_text(output);
    const char *last = NULL;
    for (unsigned seen = 0; *g_strchomp(text) && seen < CLOSING_LINES; seen++) {
        char *newline = strrchr(text, '\n');
        const char *line = newline ? newline + 1 : text;
        if (!has(&wrapper_line, line) && has(&worrying_line, line))
            return g_strdup(line);
        if (!last && !has(&wrapper_line, line))
            last = line;
        if (!newline)
            break;
        *newline = '\0';
    }
    return g_strdup(last);
}
