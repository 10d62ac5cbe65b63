#include "finding_environment.h"
#include "finding_schema.h"

/* A shorter value is too likely to occur in the output by chance. */
enum { SHORTEST_REDACTED = 8, SHORTEST_REDACTED_SECRET = 4 };

static const char *const safe_names[] = {"PATH",
                                         "LANG",
                                         "LANGUAGE",
                                         "LC_ALL",
                                         "LC_CTYPE",
                                         "LC_COLLATE",
                                         "LC_MESSAGES",
                                         "LC_NUMERIC",
                                         "LC_TIME",
                                         "TZ",
                                         "LD_LIBRARY_PATH",
                                         "LD_PRELOAD",
                                         "GLIBC_TUNABLES",
                                         "ASAN_OPTIONS",
                                         "LSAN_OPTIONS",
                                         "MSAN_OPTIONS",
                                         "TSAN_OPTIONS",
                                         "UBSAN_OPTIONS",
                                         "GEM_HOME",
                                         "GEM_PATH",
                                         "BUNDLE_GEMFILE",
                                         "RUBYLIB",
                                         "RUBYOPT",
                                         "IO_EVENT_SELECTOR",
                                         "PYTHONPATH",
                                         "PYTHONHOME",
                                         "PYTHONHASHSEED",
                                         "VIRTUAL_ENV",
                                         "OMP_NUM_THREADS",
                                         "RUST_BACKTRACE",
                                         NULL};

static bool is_listed(const char *const *names, const char *name)
{
    return names && g_strv_contains(names, name);
}

static bool sounds_secret(const char *name)
{
    static const char *const words[] = {"SECRET", "TOKEN", "PASS", "KEY", "CREDENTIAL", "AUTH"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (strcasestr(name, words[i]))
            return true;
    return false;
}

static bool is_switch(const char *value)
{
    static const char *const words[] = {"true", "false", "yes", "no", "on", "off"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (g_ascii_strcasecmp(value, words[i]) == 0)
            return true;
    return strlen(value) <= 2 && value[strspn(value, "0123456789")] == '\0';
}

bool environment_is_safe(const char *name)
{
    return is_listed(safe_names, name);
}

bool environment_keeps(const char *name, const char *value, const char *const *keep)
{
    return environment_is_safe(name) || is_listed(keep, name) || is_switch(value);
}

/* The name in "NAME=VALUE", or NULL for an entry of another shape. */
static char *split_entry(const char *entry, const char **value)
{
    const char *equals = strchr(entry, '=');
    if (!equals || equals == entry)
        return NULL;
    *value = equals + 1;
    return g_strndup(entry, (size_t)(equals - entry));
}

void environment_mark_needed(struct finding *finding, const char *const *needed)
{
    FINDING_EACH (variable, variable, finding->environment)
        variable->needed = is_listed(needed, variable->name);
}

void environment_record(struct finding *finding, char *const *environment, const char *const *keep,
                        const char *const *needed)
{
    for (; environment && *environment; environment++) {
        const char *value;
        char *name = split_entry(*environment, &value);
        if (!name)
            continue;
        struct finding_variable *variable = FINDING_ADD(finding->environment, variable);
        variable->name = name;
        variable->value = environment_keeps(name, value, keep) ? g_strdup(value) : NULL;
    }
    environment_mark_needed(finding, needed);
}

/* Paths and plain words, such as a home folder or a user name, are what backtraces are made of. */
static bool could_be_secret(const char *name, const char *value)
{
    if (value[0] == '/' && g_file_test(value, G_FILE_TEST_EXISTS))
        return false;
    if (sounds_secret(name))
        return strlen(value) >= SHORTEST_REDACTED_SECRET;
    return strlen(value) >= SHORTEST_REDACTED && !g_str_equal(name, "_") &&
           value[strspn(value, "abcdefghijklmnopqrstuvwxyz")] != '\0';
}

/* Unlike g_string_replace, goes on past a zero byte. */
static void replace_all(GString *text, const char *value, const char *name)
{
    const size_t length = strlen(value);
    g_autoptr(GString) result = g_string_new(NULL);
    const char *rest = text->str;
    const char *end = text->str + text->len;
    for (const char *hit; (hit = memmem(rest, (size_t)(end - rest), value, length));
         rest = hit + length) {
        g_string_append_len(result, rest, hit - rest);
        g_string_append_printf(result, "${%s}", name);
    }
    g_string_erase(text, 0, rest - text->str);
    g_string_prepend_len(text, result->str, (gssize)result->len);
}

static int longest_value_first(const void *left, const void *right)
{
    const size_t a = strlen(strchrnul(*(char *const *)left, '='));
    const size_t b = strlen(strchrnul(*(char *const *)right, '='));
    return (a < b) - (a > b);
}

void environment_redact(GString *text, char *const *environment, const char *const *keep)
{
    if (!environment)
        return;
    /* One value may be part of another, whose remainder would then stay. */
    g_auto(GStrv) sorted = g_strdupv((GStrv)environment);
    qsort(sorted, g_strv_length(sorted), sizeof *sorted, longest_value_first);
    for (char **entry = sorted; *entry; entry++) {
        const char *value;
        g_autofree char *name = split_entry(*entry, &value);
        if (name && !environment_keeps(name, value, keep) && could_be_secret(name, value))
            replace_all(text, value, name);
    }
}

GStrv environment_restore(const struct finding *finding, char *const *base, bool overwrite)
{
    GStrv environment = g_strdupv(base ? (GStrv)base : (char *[]){NULL});
    FINDING_EACH (variable, variable, finding->environment)
        if (variable->value)
            environment = g_environ_setenv(environment, variable->name, variable->value, overwrite);
    return environment;
}
