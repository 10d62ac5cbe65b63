#include "config_value.h"

#include "base/message.h"

/* With those that word processors and web pages put in. */
#define SPACE "[\\s\\p{Z}\\x{200b}\\x{feff}]"
#define COMMENT "(?:#|;|//).*"

static const char *const quoted_forms[] = {"\"((?:[^\"\\\\]|\\\\.)*)\"", "'([^']*)'",
                                           "[“”„]([^“”]*)[“”]", "[‘’]([^‘’]*)[‘’]"};

/* The first group, or NULL if `pattern` does not match. */
static char *capture(const char *pattern, const char *text)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

static char *without_comment(const char *text, const char *comment)
{
    g_autofree char *pattern = g_strconcat("^(.*?)(?:(?:^|" SPACE "+)", comment, ")?$", NULL);
    return capture(pattern, text);
}

/* What is between the quotes, if the whole value is in one pair. */
static char *unquote(const char *text)
{
    for (size_t i = 0; i < G_N_ELEMENTS(quoted_forms); i++) {
        g_autofree char *pattern =
            g_strconcat("^", quoted_forms[i], SPACE "*(?:#.*|" SPACE "(?:;|//).*)?$", NULL);
        g_autofree char *inner = capture(pattern, text);
        if (!inner)
            continue;
        GString *value = g_string_new(inner);
        if (*text == '"')
            g_string_replace(value, "\\\"", "\"", 0);
        return g_string_free(value, false);
    }
    return NULL;
}

static char *read_pattern(const char *text, GError **error)
{
    static const struct {
        const char *form;
        const char *doubt;
    } doubts[] = {
        {"^(?!\"[^\"]*\":)[\"'`“”„‘’]", "its first quote is not closed at its end"},
        {"^\\[ *[\"'].*[\"'],? *\\]$", "it looks like a list (join patterns with |)"},
        {"^/.*/[a-z]?$", "it has slashes around it"},
        {SPACE "(?:#|(?:;|//)(?: |$))|#" SPACE, "its end may be a comment"},
    };
    g_autofree char *value = without_comment(text, "#(?:" SPACE ".*)?");
    for (size_t i = 0; i < G_N_ELEMENTS(doubts); i++) {
        if (g_regex_match_simple(doubts[i].form, value, 0, 0)) {
            fail(error,
                 "this pattern can be read in two ways, as %s; put exactly what it should be "
                 "between single quotes",
                 doubts[i].doubt);
            return NULL;
        }
    }
    return g_steal_pointer(&value);
}

static char *read_bare(const char *text, enum value_kind kind, GError **error)
{
    if (kind == VALUE_PATTERN)
        return read_pattern(text, error);
    if (kind == VALUE_COMMAND)
        return g_strdup(*text == '#' ? "" : text);
    g_autofree char *value = without_comment(text, COMMENT);
    return g_str_has_prefix(value, "~/") ? g_build_filename(g_get_home_dir(), value + 2, NULL)
                                         : g_steal_pointer(&value);
}

/* An editor may have put in an unbreakable space, or split an accent from its letter. The pattern
 * then matches the usual spelling as well. */
static char *with_plain_spelling(const char *pattern)
{
    g_autoptr(GRegex) space = g_regex_new("\\p{Zs}", 0, 0, NULL);
    g_autofree char *composed = g_utf8_normalize(pattern, -1, G_NORMALIZE_NFC);
    g_autofree char *plain = g_regex_replace_literal(space, composed, -1, 0, " ", 0, NULL);
    return g_str_equal(plain, pattern) ? g_strdup(pattern)
                                       : g_strdup_printf("(?|%s|%s)", pattern, plain);
}

char *config_value(const char *text, enum value_kind kind, GError **error)
{
    if (!g_utf8_validate(text, -1, NULL)) {
        fail(error, "this line is not UTF-8; save the file as UTF-8");
        return NULL;
    }
    g_autofree char *trimmed = capture("(?s)^" SPACE "*(.*?)" SPACE "*\\z", text);
    if (g_regex_match_simple("\\v", trimmed, 0, 0)) {
        fail(error, "this value has a line break in it; type it again on one line");
        return NULL;
    }
    g_autofree char *value = unquote(trimmed);
    if (value && kind == VALUE_PATTERN && *trimmed == '"' && strstr(value, "\\\\")) {
        fail(error,
             "between double quotes, \\\\ may be meant as one backslash or as two; put exactly "
             "what the pattern should be between single quotes");
        return NULL;
    }
    if (!value && !(value = read_bare(trimmed, kind, error)))
        return NULL;
    if (*value)
        return kind == VALUE_PATTERN ? with_plain_spelling(value) : g_steal_pointer(&value);
    fail(error, "this option has no value; give it one, or delete the line");
    return NULL;
}
