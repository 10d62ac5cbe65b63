/* GKeyFile is given one line at a time: it reports no line numbers, and of a key that is repeated,
 * as `inject` may be, it would keep only the last. */
#include "run_config.h"

#include "base/message.h"
#include "command.h"

#include <errno.h>
#include <sys/stat.h>

#define GROUP "run"

enum { MAX_CONFIG_BYTES = 1 << 16 };

static void clear_line(void *line)
{
    g_free(((struct config_line *)line)->argument);
}

/* Leaves `*argument` NULL for a line that sets nothing. */
static bool parse_line(const char *line, const GOptionEntry *entry, char **argument, GError **error)
{
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_autofree char *data = g_strconcat("[" GROUP "]\n", line, NULL);
    const bool parsed =
        g_key_file_load_from_data(file, data, strlen(data), G_KEY_FILE_KEEP_TRANSLATIONS, NULL);
    g_auto(GStrv) groups = g_key_file_get_groups(file, NULL);
    if (!parsed || g_strv_length(groups) != 1)
        return fail(error, "this is not an option; write NAME = VALUE, as in: time = 30s");
    g_auto(GStrv) keys = g_key_file_get_keys(file, GROUP, NULL, NULL);
    const char *key = keys[0];
    if (!key)
        return true;
    while (entry->long_name && !g_str_equal(entry->long_name, key))
        entry++;
    if (!entry->long_name || g_str_equal(key, "config") || g_str_equal(key, "json"))
        return fail(error, "'%s' is not an option that this file can set; see 'jostle run --help'",
                    key);
    g_autofree char *value = g_key_file_get_value(file, GROUP, key, NULL);
    g_strchomp(value);
    if (entry->arg != G_OPTION_ARG_NONE)
        *argument = g_strconcat("--", key, "=", value, NULL);
    else if (g_ascii_strcasecmp(value, "true") == 0)
        *argument = g_strconcat("--", key, NULL);
    else if (g_ascii_strcasecmp(value, "false") != 0)
        return fail(error, "'%s' is not valid for %s; give true or false", value, key);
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
    for (unsigned i = 0; lines[i]; i++) {
        struct config_line line = {.number = i + 1};
        if (!parse_line(g_strchomp(lines[i]), entries, &line.argument, error)) {
            g_prefix_error(error, "%s:%u: ", name, line.number);
            return NULL;
        }
        if (line.argument)
            g_array_append_val(options, line);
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
