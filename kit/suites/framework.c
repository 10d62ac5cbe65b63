#include "framework.h"

#include "base/message.h"
#include "base/quote.h"

#include <elf.h>

/* Lines of a failed listing's output to show: enough for a short traceback. */
enum { SHOWN_LINES = 20 };

/* The first whose mark matches wins: Catch2 v2 has the marks of v3 too. */
static const struct framework *const frameworks[] = {
    &cargo_framework,      &ctest_framework,     &googletest_framework, &catch2_v2_framework,
    &catch2_v3_framework,  &criterion_framework, &libtest_framework,    &go_framework,
    &go_testing_framework, &junit_framework};

/* Commands that only start the one that follows them. */
static const char *const *const wrappers =
    TEXTS("env", "nice", "timeout", "stdbuf", "setarch", "taskset", "nohup");

/* NULL unless the word names an ELF file. */
static GMappedFile *map_executable(const struct target *target, const char *word)
{
    g_autofree char *path = strchr(word, '/') ? g_canonicalize_filename(word, target->directory)
                                              : g_find_program_in_path(word);
    g_autoptr(GMappedFile) file = path && g_file_test(path, G_FILE_TEST_IS_REGULAR)
                                      ? g_mapped_file_new(path, false, NULL)
                                      : NULL;
    const bool is_elf = file && g_mapped_file_get_length(file) >= SELFMAG &&
                        memcmp(g_mapped_file_get_contents(file), ELFMAG, SELFMAG) == 0;
    return is_elf ? g_steal_pointer(&file) : NULL;
}

static bool holds(GMappedFile *file, const char *text)
{
    return memmem(g_mapped_file_get_contents(file), g_mapped_file_get_length(file), text,
                  strlen(text));
}

static const struct framework *framework_of_file(const struct target *target, const char *word)
{
    g_autoptr(GMappedFile) file = map_executable(target, word);
    for (size_t i = 0; file && i < G_N_ELEMENTS(frameworks); i++)
        for (const char *const *mark = frameworks[i]->marks; mark && *mark; mark++)
            if (holds(file, *mark))
                return frameworks[i];
    return NULL;
}

bool program_holds(const struct program *program, const char *text)
{
    const struct target *target = program->target;
    g_autoptr(GMappedFile) file = map_executable(target, target->argv[program->executable]);
    return file && holds(file, text);
}

void program_spare(struct program *program, const char *pattern)
{
    g_autoptr(GStrvBuilder) filters = g_strv_builder_new();
    g_autofree char *filter = g_strconcat("-", pattern, NULL);
    g_strv_builder_add(filters, filter);
    if (program->site_filters)
        g_strv_builder_addv(filters, (const char **)program->site_filters);
    g_strfreev(program->site_filters);
    program->site_filters = g_strv_builder_end(filters);
}

static const struct framework *framework_of_name(const struct target *target, const char *word)
{
    (void)target;
    g_autofree char *name = g_path_get_basename(word);
    for (size_t i = 0; i < G_N_ELEMENTS(frameworks); i++)
        if (g_strcmp0(frameworks[i]->command, name) == 0 ||
            (frameworks[i]->other_commands && g_strv_contains(frameworks[i]->other_commands, name)))
            return frameworks[i];
    return NULL;
}

static const struct framework *
find_framework(struct program *program,
               const struct framework *(*of_word)(const struct target *, const char *))
{
    char *const *words = program->target->argv;
    g_autofree char *first = g_path_get_basename(words[0]);
    const guint candidates = g_strv_contains(wrappers, first) ? g_strv_length((GStrv)words) : 1;
    for (guint i = 0; i < candidates; i++) {
        const struct framework *framework = of_word(program->target, words[i]);
        if (framework) {
            program->executable = i;
            return framework;
        }
    }
    return NULL;
}

const struct framework *framework_of_executable(struct program *program)
{
    return find_framework(program, framework_of_file);
}

void program_add_as_test(struct suite *suite, struct program *program, const char *name)
{
    static const struct framework whole_command = {.name = "a program"};
    program->framework = &whole_command;
    program->qualifies = false;
    suite_add_test(suite, program, name);
}

bool frameworks_discover(struct workbench *bench, GError **error)
{
    struct suite *suite = bench->suite;
    const struct target *target = suite->settings->trial.target;
    struct program *program = suite_add_program(suite, target, (const char *const *)target->argv);
    const struct framework *framework =
        suite->settings->each ? &shell_framework : find_framework(program, framework_of_name);
    if (!framework)
        framework = framework_of_executable(program);
    program->framework = framework ? framework : &script_framework;
    if (!program->framework->list(bench, program, error))
        return false;
    return suite->tests->len + suite->other_tests->len > 0 ||
           listing_failed(program, "it names no test; check its filters", "", error);
}

/* The option in `names` that the word is, with or without a value attached, or NULL. */
static const char *find_option(const char *const *names, const char *word)
{
    for (; names && *names; names++) {
        const size_t length = strlen(*names);
        const bool is_short = length == 2;
        if (strncmp(word, *names, length) == 0 &&
            (!word[length] || word[length] == '=' || is_short))
            return *names;
    }
    return NULL;
}

static bool takes_next_word(const struct grammar *grammar, char *const *word)
{
    const bool is_long = g_str_has_prefix(*word, "--");
    const bool has_value = is_long ? strchr(*word, '=') != NULL : strlen(*word) > 2;
    return **word == '-' && !has_value && !find_option(grammar->flags, *word) && word[1] &&
           *word[1] != '-';
}

GStrvBuilder *command_without(const struct program *program, const struct grammar *grammar)
{
    GStrvBuilder *builder = g_strv_builder_new();
    char *const *word = program->target->argv;
    for (guint i = 0; i <= program->executable; i++)
        g_strv_builder_add(builder, *word++);
    while (*word) {
        const bool dropped =
            **word == '-' ? find_option(grammar->dropped, *word) != NULL : grammar->drops_operands;
        for (int count = takes_next_word(grammar, word) ? 2 : 1; count > 0; count--, word++)
            if (!dropped)
                g_strv_builder_add(builder, *word);
    }
    return builder;
}

const char *command_option(const struct program *program, const char *option)
{
    const char *value = NULL;
    for (char *const *word = program->target->argv + program->executable + 1; *word; word++)
        if (find_option(TEXTS(option), *word))
            value = strchr(*word, '=') ? strchr(*word, '=') + 1 : word[1];
    return value;
}

bool listing_failed(const struct program *program, const char *why, const char *output,
                    GError **error)
{
    g_autofree char *text = g_strchomp(g_strdup(output));
    g_autofree char *command = shell_command(program->target->argv);
    const char *start = text + strlen(text);
    for (int lines = 0; start > text && (start[-1] != '\n' || ++lines < SHOWN_LINES);)
        start--;
    return fail(error, "cannot list the tests of '%s': %s%s%s", command, why,
                *start ? ". Its output ends:\n" : "", start);
}

GStrv listing_lines(struct workbench *bench, struct program *program, GStrvBuilder *command,
                    bool must_pass, GError **error)
{
    g_auto(GStrv) words = g_strv_builder_end(command);
    bool passed = false;
    g_autofree char *output = workbench_list(bench, program, words, &passed, error);
    if (output && must_pass && !passed) {
        listing_failed(program, "it failed when asked for them; check that it runs by itself",
                       output, error);
        return NULL;
    }
    return output ? g_strsplit(output, "\n", -1) : NULL;
}
