#include "environment.h"
#include "schema.h"

/* A shorter value is too likely to occur in the output by chance. */
enum { SHORTEST_REDACTED = 8, SHORTEST_REDACTED_SECRET = 4, SHORTEST_REDACTED_WORD = 16 };

/* Unlike the ${NAME} of the output, this is put back, so it must not be what a script would say. */
#define MASK "${jostle:"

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
    static const char *const words[] = {"SECRET", "TOKEN", "PASS",   "KEY",     "CREDENTIAL",
                                        "AUTH",   "_PWD",  "PHRASE", "PRIVATE", "COOKIE"};
    if (strcasestr(name, "AUTHOR_"))
        return false;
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

static bool is_masked(const struct target *target, const char *name)
{
    g_autofree char *mask = g_strconcat(MASK, name, "}", NULL);
    gsize size = 0;
    const void *input = target->input ? g_bytes_get_data(target->input, &size) : NULL;
    bool found = (size && memmem(input, size, mask, strlen(mask))) ||
                 (target->setup && strstr(target->setup, mask)) ||
                 (target->check && strstr(target->check, mask));
    for (char **word = target->argv; word && *word; word++)
        found |= strstr(*word, mask) != NULL;
    return found;
}

void environment_mark_needed(struct finding *finding, const char *const *needed)
{
    FINDING_EACH (variable, variable, finding->environment)
        variable->needed =
            is_listed(needed, variable->name) || is_masked(finding->target, variable->name);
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
    const bool is_word = value[strspn(value, "abcdefghijklmnopqrstuvwxyz")] == '\0';
    return strlen(value) >= (is_word ? SHORTEST_REDACTED_WORD : SHORTEST_REDACTED) &&
           !g_str_equal(name, "_");
}

/* A replay then needs the variable, so this asks for more evidence. */
static bool is_likely_secret(const char *name, const char *value)
{
    return strlen(value) >= SHORTEST_REDACTED && could_be_secret(name, value) &&
           (sounds_secret(name) ||
            g_regex_match_simple("://[^/@]*:[^/@]+@", value, G_REGEX_RAW, 0));
}

/* Unlike g_string_replace, goes on past a zero byte. */
static void replace_all(GString *text, const char *value, const char *replacement)
{
    const size_t length = strlen(value);
    g_autoptr(GString) result = g_string_new(NULL);
    const char *rest = text->str;
    const char *end = text->str + text->len;
    for (const char *hit; (hit = memmem(rest, (size_t)(end - rest), value, length));
         rest = hit + length) {
        g_string_append_len(result, rest, hit - rest);
        g_string_append(result, replacement);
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

/* Pairs of a value that `is_secret` picks and what stands for it, `opening` NAME}. */
static GStrv list_secrets(char *const *environment, const char *const *keep,
                          bool (*is_secret)(const char *name, const char *value),
                          const char *opening)
{
    g_autoptr(GStrvBuilder) pairs = g_strv_builder_new();
    /* One value may be part of another, whose remainder would then stay. */
    g_auto(GStrv) sorted = g_strdupv(environment ? (GStrv)environment : (char *[]){NULL});
    qsort(sorted, g_strv_length(sorted), sizeof *sorted, longest_value_first);
    for (char **entry = sorted; *entry; entry++) {
        const char *value;
        g_autofree char *name = split_entry(*entry, &value);
        if (!name || environment_keeps(name, value, keep) || !is_secret(name, value))
            continue;
        g_autofree char *replacement = g_strconcat(opening, name, "}", NULL);
        g_strv_builder_add_many(pairs, value, replacement, NULL);
    }
    return g_strv_builder_end(pairs);
}

static GString *replace_each(GString *text, char *const *pairs)
{
    for (; *pairs; pairs += 2)
        replace_all(text, pairs[0], pairs[1]);
    return text;
}

static void replace_in_word(char **word, char *const *pairs)
{
    g_autofree char *old = *word;
    *word = old ? g_string_free(replace_each(g_string_new(old), pairs), false) : NULL;
}

static void replace_in_target(struct target *target, char *const *pairs)
{
    for (char **word = target->argv; *word; word++)
        replace_in_word(word, pairs);
    replace_in_word(&target->setup, pairs);
    replace_in_word(&target->check, pairs);
    if (!target->input || !*pairs)
        return;
    g_autoptr(GBytes) old = target->input;
    GString *input = g_string_new_len(g_bytes_get_data(old, NULL), (gssize)g_bytes_get_size(old));
    target->input = g_string_free_to_bytes(replace_each(input, pairs));
}

void environment_redact(GString *text, char *const *environment, const char *const *keep)
{
    g_auto(GStrv) pairs = list_secrets(environment, keep, could_be_secret, "${");
    replace_each(text, pairs);
}

void environment_mask(struct target *target, char *const *environment, const char *const *keep)
{
    g_auto(GStrv) pairs = list_secrets(environment, keep, is_likely_secret, MASK);
    replace_in_target(target, pairs);
}

const char *environment_unmask(const struct finding *finding, struct target *target)
{
    FINDING_EACH (variable, variable, finding->environment) {
        if (!variable->needed || !is_masked(target, variable->name))
            continue;
        const char *value = g_environ_getenv(target->environment, variable->name);
        if (!value)
            return variable->name;
        g_autofree char *mask = g_strconcat(MASK, variable->name, "}", NULL);
        replace_in_target(target, (char *[]){mask, (char *)value, NULL});
    }
    return NULL;
}

GStrv environment_restore(const struct finding *finding, char *const *base, bool overwrite)
{
    GStrv environment = g_strdupv(base ? (GStrv)base : (char *[]){NULL});
    FINDING_EACH (variable, variable, finding->environment)
        if (variable->value)
            environment = g_environ_setenv(environment, variable->name, variable->value, overwrite);
    return environment;
}
