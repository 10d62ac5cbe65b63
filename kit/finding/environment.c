#include "environment.h"
#include "schema.h"
#include "secrets.h"

#include <unistd.h>

/* Unlike the ${NAME} of the output, this is put back, so it must not be what a script would say. */
#define MASK "${jostle:"
/* A mask is MASK NAME}, or MASK NAME:OFFSET:LENGTH} for a part of the value. */
#define MASK_PATTERN "\\$\\{jostle:([^:}]+)(?::(\\d{1,9}):(\\d{1,9}))?\\}"
/* With a number, the variable that stands for a password which was typed into the command. */
#define TYPED_PASSWORD "JOSTLE_PASSWORD_"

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

/* The places of the target's words that may hold a mask, as char **. The input may too. */
static GPtrArray *words_of(struct target *target)
{
    GPtrArray *words = g_ptr_array_new();
    for (char **word = target->argv; word && *word; word++)
        g_ptr_array_add(words, word);
    char **const others[] = {&target->test, &target->setup, &target->check,
                             &target->fail_on_output};
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        if (*others[i])
            g_ptr_array_add(words, others[i]);
    for (guint i = 0; i < target->injectors->len; i++) {
        struct injector_use *use = &g_array_index(target->injectors, struct injector_use, i);
        g_ptr_array_add(words, &use->options);
        if (use->plugin)
            g_ptr_array_add(words, &use->plugin);
    }
    return words;
}

typedef void text_editor(GString *text, void *context);

static void edit_word(char **word, text_editor *edit, void *context)
{
    g_autofree char *old = *word;
    if (!old)
        return;
    GString *text = g_string_new(old);
    edit(text, context);
    *word = g_string_free(text, false);
}

static void edit_words(struct target *target, text_editor *edit, void *context)
{
    g_autoptr(GPtrArray) words = words_of(target);
    for (guint i = 0; i < words->len; i++)
        edit_word(words->pdata[i], edit, context);
}

static void edit_target(struct target *target, text_editor *edit, void *context)
{
    edit_words(target, edit, context);
    if (!target->input)
        return;
    g_autoptr(GBytes) old = target->input;
    GString *input = g_string_new_len(g_bytes_get_data(old, NULL), (gssize)g_bytes_get_size(old));
    edit(input, context);
    target->input = g_string_free_to_bytes(input);
}

/* The masks in `text`, or NULL if it has none. */
static GMatchInfo *find_masks(const GString *text)
{
    if (!memmem(text->str, text->len, MASK, strlen(MASK)))
        return NULL;
    g_autoptr(GRegex) pattern = g_regex_new(MASK_PATTERN, G_REGEX_RAW, 0, NULL);
    GMatchInfo *match = NULL;
    g_regex_match_full(pattern, text->str, (gssize)text->len, 0, 0, &match, NULL);
    return match;
}

static void collect_masked_names(GString *text, void *names)
{
    g_autoptr(GMatchInfo) match = find_masks(text);
    for (; match && g_match_info_matches(match); g_match_info_next(match, NULL))
        g_hash_table_add(names, g_match_info_fetch(match, 1));
}

void environment_mark_needed(struct finding *finding, const char *const *needed)
{
    g_autoptr(GHashTable) masked = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    edit_target(finding->target, collect_masked_names, masked);
    const guint count = g_hash_table_size(masked);
    FINDING_EACH (variable, variable, finding->environment)
        variable->needed =
            g_hash_table_remove(masked, variable->name) || is_listed(needed, variable->name);
    for (unsigned number = 1; number <= count; number++) {
        g_autofree char *name = g_strdup_printf(TYPED_PASSWORD "%u", number);
        if (g_hash_table_contains(masked, name))
            *FINDING_ADD(finding->environment, variable) =
                (struct finding_variable){.name = g_steal_pointer(&name), .needed = true};
    }
}

static void add_variables(secrets_t *secrets, char *const *environment, const char *const *keep,
                          void (*add)(secrets_t *secrets, const char *name, const char *value))
{
    for (; environment && *environment; environment++) {
        const char *value;
        g_autofree char *name = split_entry(*environment, &value);
        if (name && !environment_keeps(name, value, keep))
            add(secrets, name, value);
    }
}

enum secret_set { SET_RESTORABLE, SET_CERTAIN, SET_WITH_DOUBTFUL };

/* One finding asks a dozen times or more, so each set is made once and kept for good. */
static secrets_t *secrets_of(char *const *environment, const char *const *keep,
                             enum secret_set kind)
{
    static GMutex lock;
    static GHashTable *sets;
    g_autoptr(GString) words = g_string_append_c(g_string_new(NULL), (char)kind);
    for (char *const *entry = environment; entry && *entry; entry++)
        g_string_append_len(g_string_append_c(words, 'e'), *entry, (gssize)strlen(*entry) + 1);
    for (const char *const *name = keep; name && *name; name++)
        g_string_append_len(g_string_append_c(words, 'k'), *name, (gssize)strlen(*name) + 1);
    g_autoptr(GBytes) key = g_string_free_to_bytes(g_steal_pointer(&words));
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    if (!sets)
        sets = g_hash_table_new(g_bytes_hash, g_bytes_equal);
    secrets_t *secrets = g_hash_table_lookup(sets, key);
    if (secrets)
        return secrets;
    secrets = secrets_new(kind == SET_RESTORABLE);
    add_variables(secrets, environment, keep, secrets_add);
    if (kind == SET_WITH_DOUBTFUL)
        add_variables(secrets, environment, keep, secrets_add_doubtful);
    g_hash_table_insert(sets, g_steal_pointer(&key), secrets);
    return secrets;
}

static bool holds_secret(const secrets_t *secrets, const char *value)
{
    g_autoptr(GString) text = g_string_new(value);
    size_t start = 0;
    return secrets_next_password(text, &start) || secrets_are_in(secrets, text->str, text->len);
}

void environment_record(struct finding *finding, char *const *environment, const char *const *keep,
                        const char *const *needed)
{
    secrets_t *secrets = secrets_of(environment, keep, SET_RESTORABLE);
    for (; environment && *environment; environment++) {
        const char *value;
        char *name = split_entry(*environment, &value);
        if (!name)
            continue;
        struct finding_variable *variable = FINDING_ADD(finding->environment, variable);
        variable->name = name;
        if (is_listed(keep, name) ||
            (environment_keeps(name, value, NULL) && !holds_secret(secrets, value)))
            variable->value = g_strdup(value);
    }
    environment_mark_needed(finding, needed);
}

static void write_name(GString *out, const struct secret_match *match)
{
    g_string_append_printf(out, "${%s%s}", match->whole ? "" : "part of ", match->name);
}

bool environment_may_be_secret(const char *name, const char *value)
{
    g_autoptr(secrets_t) secrets = secrets_new(false);
    g_autoptr(GString) text = g_string_new(value);
    secrets_add(secrets, name, value);
    secrets_replace(secrets, text, write_name);
    secrets_hide_by_shape(text);
    return strcmp(text->str, value) != 0;
}

static void redact(GString *text, void *secrets)
{
    secrets_replace(secrets, text, write_name);
    secrets_hide_by_shape(text);
}

void environment_redact(GString *text, char *const *environment, const char *const *keep)
{
    secrets_t *secrets = secrets_of(environment, keep, SET_WITH_DOUBTFUL);
    redact(text, secrets);
}

void environment_redact_explanation(struct finding *finding, char *const *environment,
                                    const char *const *keep)
{
    secrets_t *secrets = secrets_of(environment, keep, SET_CERTAIN);
    FINDING_EACH (sentence, sentence, finding->story)
        edit_word(&sentence->text, redact, secrets);
    FINDING_EACH (moment, moment, finding->contrast.moments) {
        edit_word(&moment->text, redact, secrets);
        edit_word(&moment->passing_text, redact, secrets);
    }
    edit_word(&finding->contrast.change, redact, secrets);
    FINDING_EACH (object, object, finding->objects)
        edit_word(&object->name, redact, secrets);
    FINDING_EACH (process, process, finding->processes)
        edit_word(&process->program, redact, secrets);
    FINDING_EACH (thread, thread, finding->threads)
        edit_word(&thread->name, redact, secrets);
    FINDING_EACH (source, source, finding->sources)
        FINDING_EACH (line, line, source->lines)
            edit_word(&line->text, redact, secrets);
}

static void write_mask(GString *out, const struct secret_match *match)
{
    if (match->whole)
        g_string_append_printf(out, MASK "%s}", match->name);
    else
        g_string_append_printf(out, MASK "%s:%zu:%zu}", match->name, match->offset, match->length);
}

static void mask_variables(GString *text, void *secrets)
{
    secrets_replace(secrets, text, write_mask);
}

enum { LONGEST_OPTION = 128 };

struct typed {
    GPtrArray *passwords;
    const char *const *keep;
    char option[LONGEST_OPTION]; /* the word before and a space, if it was one such as --token */
};

/* Adds each to the passwords, once. What a shell will expand is no password yet. */
static void mask_typed_passwords(GString *text, void *context)
{
    struct typed *typed = context;
    GPtrArray *passwords = typed->passwords;
    g_autofree char *option = g_strdup(typed->option);
    typed->option[0] = '\0';
    if (text->len < LONGEST_OPTION - 1 && secrets_is_password_option(text->str))
        g_snprintf(typed->option, sizeof typed->option, "%s ", text->str);
    g_string_prepend(text, option);
    for (size_t start = 0, length; (length = secrets_next_password(text, &start)); start++) {
        g_autofree char *password = g_strndup(text->str + start, length);
        guint index = passwords->len;
        if (password[0] == '$' || strstr(password, MASK) || is_switch(password) ||
            g_file_test(password, G_FILE_TEST_EXISTS))
            continue;
        if (!g_ptr_array_find_with_equal_func(passwords, password, g_str_equal, &index))
            g_ptr_array_add(passwords, g_steal_pointer(&password));
        g_autofree char *name = g_strdup_printf(TYPED_PASSWORD "%u", index + 1);
        if (is_listed(typed->keep, name))
            continue;
        g_autofree char *mask = g_strdup_printf(MASK "%s}", name);
        g_string_insert(g_string_erase(text, (gssize)start, (gssize)length), (gssize)start, mask);
    }
    g_string_erase(text, 0, (gssize)strlen(option));
}

GStrv environment_with_typed(const struct target *target)
{
    g_autoptr(GPtrArray) words = words_of((struct target *)target);
    g_autoptr(GPtrArray) passwords = g_ptr_array_new_with_free_func(g_free);
    struct typed typed = {.passwords = passwords};
    for (guint i = 0; i < words->len; i++) {
        g_autoptr(GString) word = g_string_new(*(char **)words->pdata[i]);
        mask_typed_passwords(word, &typed);
    }
    GStrv environment = g_strdupv(target->environment);
    for (guint i = 0; i < passwords->len; i++) {
        g_autofree char *name = g_strdup_printf(TYPED_PASSWORD "%u", i + 1);
        environment = g_environ_setenv(environment, name, passwords->pdata[i], true);
    }
    return environment;
}

void environment_mask(struct target *target, char *const *environment, const char *const *keep)
{
    secrets_t *secrets = secrets_of(environment, keep, SET_RESTORABLE);
    edit_target(target, mask_variables, secrets);
    g_autoptr(GPtrArray) passwords = g_ptr_array_new_with_free_func(g_free);
    edit_words(target, mask_typed_passwords, &(struct typed){.passwords = passwords, .keep = keep});
}

void environment_mask_paths(struct finding *finding, char *const *environment,
                            const char *const *keep)
{
    secrets_t *secrets = secrets_of(environment, keep, SET_RESTORABLE);
    edit_word(&finding->target->directory, mask_variables, secrets);
    FINDING_EACH (module, module, finding->modules)
        edit_word(&module->path, mask_variables, secrets);
    FINDING_EACH (location, location, finding->locations)
        FINDING_EACH (frame, frame, location->frames)
            edit_word(&frame->file, mask_variables, secrets);
    FINDING_EACH (source, source, finding->sources)
        edit_word(&source->file, mask_variables, secrets);
    for (char **filter = finding->site_filters; filter && *filter; filter++)
        edit_word(filter, mask_variables, secrets);
}

struct unmasking {
    const struct finding
        *finding; /* which lists the variables that may be put back; NULL for all */
    char **environment;
    const char *missing;
};

static const char *needed_name(const struct finding *finding, const char *name)
{
    FINDING_EACH (variable, variable, finding->environment)
        if (variable->needed && g_str_equal(variable->name, name))
            return variable->name;
    return NULL;
}

static size_t group_number(const GMatchInfo *match, int group, size_t otherwise)
{
    g_autofree char *digits = g_match_info_fetch(match, group);
    return digits && *digits ? strtoul(digits, NULL, 10) : otherwise;
}

static void write_value(const GMatchInfo *match, GString *out, struct unmasking *unmasking)
{
    g_autofree char *mask = g_match_info_fetch(match, 0);
    g_autofree char *written = g_match_info_fetch(match, 1);
    const char *name =
        unmasking->finding ? needed_name(unmasking->finding, written) : g_intern_string(written);
    const char *value = name ? g_environ_getenv(unmasking->environment, name) : mask;
    if (!value) {
        unmasking->missing = name;
        return;
    }
    const size_t size = strlen(value), offset = name ? MIN(group_number(match, 2, 0), size) : 0;
    const size_t length = name ? group_number(match, 3, size) : size;
    g_string_append_len(out, value + offset, (gssize)MIN(length, size - offset));
}

static void unmask(GString *text, void *unmasking)
{
    g_autoptr(GString) masked = g_string_new_len(text->str, (gssize)text->len);
    g_autoptr(GMatchInfo) match = find_masks(masked);
    int copied = 0;
    g_string_truncate(text, 0);
    for (int start, end; match && g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_match_info_fetch_pos(match, 0, &start, &end);
        g_string_append_len(text, masked->str + copied, start - copied);
        write_value(match, text, unmasking);
        copied = end;
    }
    g_string_append_len(text, masked->str + copied, (gssize)masked->len - copied);
}

const char *environment_unmask(const struct finding *finding, struct target *target)
{
    struct unmasking unmasking = {finding, target->environment, NULL};
    edit_target(target, unmask, &unmasking);
    return unmasking.missing;
}

char *environment_unmask_path(const char *path)
{
    char *copy = g_strdup(path);
    struct unmasking unmasking = {.environment = environ};
    edit_word(&copy, unmask, &unmasking);
    if (unmasking.missing)
        g_clear_pointer(&copy, g_free);
    return copy;
}

GStrv environment_restore(const struct finding *finding, char *const *base, bool overwrite)
{
    GStrv environment = g_strdupv(base ? (GStrv)base : (char *[]){NULL});
    FINDING_EACH (variable, variable, finding->environment)
        if (variable->value)
            environment = g_environ_setenv(environment, variable->name, variable->value, overwrite);
    return environment;
}
