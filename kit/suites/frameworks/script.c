/* pytest, unittest, RSpec and minitest, however they are started. The `suite` injector puts a small
 * driver in every Python and Ruby process (injectors/drivers). When one of these runners has loaded
 * its tests, the driver takes over: it lists them, or runs those that the request names. */
#include "sites/sites.h"
#include "suites/framework.h"

static enum progress read_line(const char *line, char **name)
{
    static const char *const tags[] = {
        [PROGRESS_STARTED] = "started ",       [PROGRESS_PASSED] = "passed ",
        [PROGRESS_SKIPPED] = "skipped ",       [PROGRESS_FAILED] = "failed ",
        [PROGRESS_SEARCHABLE] = "searchable ", [PROGRESS_FINALIZES] = "finalizes ",
        [PROGRESS_UNSETTLED] = "unsettled "};
    for (enum progress progress = PROGRESS_STARTED; progress < G_N_ELEMENTS(tags); progress++) {
        if (g_str_has_prefix(line, tags[progress])) {
            *name = g_strdup(line + strlen(tags[progress]));
            return progress;
        }
    }
    return PROGRESS_NONE;
}

/* The texts that end with a zero byte each, in this much hexadecimal. */
static GStrv decode_words(const char *digits)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_autoptr(GString) word = g_string_new(NULL);
    for (; digits[0] && digits[1]; digits += 2) {
        const int byte = g_ascii_xdigit_value(digits[0]) * 16 + g_ascii_xdigit_value(digits[1]);
        g_string_append_c(word, (char)byte);
        if (!byte) {
            g_strv_builder_add(words, word->str);
            g_string_truncate(word, 0);
        }
    }
    return g_strv_builder_end(words);
}

/* A wrapper such as `rake test` or `tox` starts the runner and waits. The program that it started,
 * as tests_describe_program has it; NULL if that says nothing. */
static struct program *add_wrapped(struct suite *suite, const struct program *wrapper,
                                   const char *description)
{
    g_auto(GStrv) parts = g_strsplit(description, " ", -1);
    if (g_strv_length(parts) < 3)
        return NULL;
    g_auto(GStrv) folder = decode_words(parts[0]);
    g_auto(GStrv) command = decode_words(parts[1]);
    g_auto(GStrv) variables = decode_words(parts[2]);
    if (!folder[0] || !command[0] || g_strv_length(variables) < 2)
        return NULL;
    struct program *program =
        suite_add_program(suite, wrapper->target, (const char *const *)command);
    program->framework = &script_framework;
    program->arming = arming_ref(wrapper->arming);
    /* The last two load jostle's library, and each run has a TMPDIR of its own. */
    for (int i = 0; i < 2; i++)
        g_clear_pointer(&variables[g_strv_length(variables) - 1], g_free);
    variables = g_environ_unsetenv(variables, "TMPDIR");
    program_move(program, folder[0], variables);
    return program;
}

static void remark_on_loading(struct suite *suite, const char *obstacle)
{
    suite_remark(suite,
                 "runs loaded the tests anew until they had a snapshot, if one could be taken, "
                 "because %s",
                 obstacle);
}

static void add_tests(struct suite *suite, struct program *program, GStrv lines)
{
    if (program->isolated && !program->is_shared)
        remark_on_loading(suite, "loading them changes files or takes a port");
    for (char **line = lines; *line; line++) {
        if (g_str_has_prefix(*line, "test "))
            suite_add_test(suite, program, *line + strlen("test "));
        else if (g_str_has_prefix(*line, "slow "))
            remark_on_loading(suite, *line + strlen("slow "));
    }
}

/* The lines of the driver's reply: "listed" and its process, then "test" and a name for each. */
static GStrv ask_for_list(struct workbench *bench, struct program *program, GError **error)
{
    bool passed = false;
    g_autofree char *output = workbench_list(bench, program, NULL, &passed, error);
    g_autofree char *reply = output ? workbench_reply(bench) : NULL;
    if (reply && *reply && passed)
        return g_strsplit(reply, "\n", -1);
    if (output)
        listing_failed(program,
                       passed ? "it started no test runner that jostle knows; name the runner "
                                "itself, or describe it with --list and --each"
                              : "it failed before a test runner that jostle knows had loaded them; "
                                "check that it runs by itself, or describe its runner with --list "
                                "and --each",
                       output, error);
    return NULL;
}

/* A wrapper would load the tests for every run, so its runners are started without it. False if
 * one of them cannot be: if the wrapper changes files, the tests may need those. */
static bool unwrap(struct workbench *bench, const struct program *wrapper, GStrv lines)
{
    struct suite *suite = bench->suite;
    bool fine = !wrapper->isolated;
    for (char **line = lines; fine && *line; line++) {
        if (!g_str_has_prefix(*line, "listed "))
            continue;
        struct program *program = add_wrapped(suite, wrapper, *line + strlen("listed "));
        g_auto(GStrv) own_lines = program ? ask_for_list(bench, program, NULL) : NULL;
        fine = own_lines;
        if (fine)
            add_tests(suite, program, own_lines);
    }
    if (!fine) {
        g_ptr_array_set_size(suite->tests, 0);
        g_ptr_array_set_size(suite->other_tests, 0);
    }
    return fine;
}

static bool list(struct workbench *bench, struct program *program, GError **error)
{
    target_add_injector(program->target, DRIVER_INJECTOR, NULL, NULL, false);
    program->arming = arming_new(bench->suite->settings->trial.hunt.site_filters);
    g_auto(GStrv) lines = ask_for_list(bench, program, error);
    if (!lines || unwrap(bench, program, lines))
        return lines;
    guint runners = 0;
    for (char **line = lines; *line; line++)
        runners += g_str_has_prefix(*line, "listed ") ? 1 : 0;
    if (runners > 1)
        return listing_failed(program, "it starts several test runners; search each by itself", "",
                              error);
    add_tests(bench->suite, program, lines);
    return true;
}

const struct framework script_framework = {
    .name = "a Python or Ruby runner",
    .list = list,
    .read_line = read_line,
    .skip_mark = "skipped ",
};
