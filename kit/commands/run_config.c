/* The lines are split here, and not by GKeyFile: that gives no line numbers, keeps only the last of
 * a key that is repeated, as `inject` may be, and takes quotes and comments as part of a value. */
#include "run_config.h"

#include "base/message.h"
#include "config_value.h"

#include <errno.h>
#include <sys/stat.h>

enum { MAX_CONFIG_BYTES = 1 << 16 };

static void clear_line(void *line)
{
    g_free(((struct config_line *)line)->argument);
}

/* The options by which a run is judged. A second would silently replace the first. */
static const struct {
    const char *name;
    enum value_kind kind;
    const char *joiner;
} checks[] = {{"fail-on-output", VALUE_PATTERN, "|"},
              {"check", VALUE_COMMAND, "&&"},
              {"setup", VALUE_COMMAND, "&&"}};

static enum value_kind kind_of(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(checks); i++)
        if (g_str_equal(checks[i].name, name))
            return checks[i].kind;
    return VALUE_PLAIN;
}

static bool is_option(const char *word, const char *name)
{
    const size_t length = strlen(name);
    return g_str_has_prefix(word, "--") && g_str_has_prefix(word + 2, name) &&
           (word[2 + length] == '=' || !word[2 + length]);
}

bool check_given_once(char *const *words, size_t count, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(checks); i++) {
        unsigned given = 0;
        for (size_t k = 0; k < count && !g_str_equal(words[k], "--"); k++)
            given += is_option(words[k], checks[i].name);
        if (given > 1)
            return fail(error, "%s is given twice, and only one would count; join the two with %s",
                        checks[i].name, checks[i].joiner);
    }
    return true;
}

static bool parse_switch(const char *key, const char *value, char **argument, GError **error)
{
    g_autofree char *word = g_ascii_strdown(value, -1);
    if (g_strv_contains((const char *const[]){"true", "yes", "on", "1", NULL}, word))
        *argument = g_strconcat("--", key, NULL);
    else if (!g_strv_contains((const char *const[]){"false", "no", "off", "0", NULL}, word))
        return fail(error, "'%s' is not valid for %s; give true or false", value, key);
    return true;
}

/* Leaves `*argument` NULL for a line that sets nothing. */
static bool parse_line(const char *line, const GOptionEntry *entry, char **argument, GError **error)
{
    if (g_regex_match_simple("^(?:\\[run\\])?(?:\\s|\\xc2\\xa0)*(?:$|#|;|//)", line, G_REGEX_RAW,
                             0))
        return true;
    const char *equals = strchr(line, '=');
    if (!equals)
        return fail(error, "this is not an option; write NAME = VALUE, as in: time = 30s");
    g_autofree char *name = g_strndup(line, (size_t)(equals - line));
    g_autofree char *key = config_value(name, VALUE_PLAIN, NULL);
    while (entry->long_name && g_strcmp0(entry->long_name, key) != 0)
        entry++;
    if (!entry->long_name || g_str_equal(key, "config") || g_str_equal(key, "json"))
        return fail(error, "'%s' is not an option that this file can set; see 'jostle run --help'",
                    g_strchomp(name));
    g_autofree char *value = config_value(equals + 1, kind_of(key), error);
    if (!value || entry->arg == G_OPTION_ARG_NONE)
        return value && parse_switch(key, value, argument, error);
    *argument = g_strconcat("--", key, "=", value, NULL);
    return true;
}

GArray *config_parse(const char *name, const char *text, size_t size, const GOptionEntry *entries,
                     GError **error)
{
    g_autoptr(GArray) options = g_array_new(false, false, sizeof(struct config_line));
    g_array_set_clear_func(options, clear_line);
    g_autofree char *whole = g_strndup(size ? text : "", size);
    if (strlen(whole) != size) {
        fail(error, "%s is not text; save it as UTF-8", name);
        return NULL;
    }
    g_auto(GStrv) lines = g_regex_split_simple(
        "\r\n?|\n", whole + (g_str_has_prefix(whole, "\xef\xbb\xbf") ? 3 : 0), G_REGEX_RAW, 0);
    g_autoptr(GPtrArray) arguments = g_ptr_array_new();
    for (unsigned i = 0; lines[i]; i++) {
        struct config_line line = {.number = i + 1};
        if (!parse_line(g_strstrip(lines[i]), entries, &line.argument, error)) {
            g_prefix_error(error, "%s:%u: ", name, line.number);
            return NULL;
        }
        if (!line.argument)
            continue;
        g_array_append_val(options, line);
        g_ptr_array_add(arguments, line.argument);
        if (!check_given_once((char *const *)arguments->pdata, arguments->len, error)) {
            g_prefix_error(error, "%s:%u: ", name, line.number);
            return NULL;
        }
    }
    return g_steal_pointer(&options);
}

GArray *config_read(const char *path, const GOptionEntry *entries, GError **error)
{
    struct stat status;
    g_autofree char *text = NULL;
    size_t size = 0;
    const bool exists = stat(path, &status) == 0;
    if (exists && (status.st_size > MAX_CONFIG_BYTES ||
                   (!S_ISREG(status.st_mode) && !g_str_equal(path, "/dev/null"))))
        fail(error, "%s is not a file of at most %d KiB; name the options file with --config", path,
             MAX_CONFIG_BYTES >> 10);
    else if (!exists || !g_file_get_contents(path, &text, &size, NULL))
        fail(error, "cannot read the options in %s (%s); name another file with --config", path,
             g_strerror(errno));
    return text ? config_parse(path, text, size, entries, error) : NULL;
}
