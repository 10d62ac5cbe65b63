/* GoogleTest. A test's name is Suite.Name. */
#include "suites/framework.h"

/* Each would run other tests or none, hide a test's start or end, or write a report over the
 * user's. */
static const struct grammar selecting = {.flags = TEXTS("--gtest_list_tests", "--gtest_brief"),
                                         .dropped = TEXTS("--gtest_filter", "--gtest_output",
                                                          "--gtest_brief", "--gtest_color",
                                                          "--gtest_list_tests")};

static bool runs_disabled_tests(const struct program *program)
{
    static const char option[] = "--gtest_also_run_disabled_tests";
    const char *value = g_strv_contains((const char *const *)program->target->argv, option)
                            ? "1"
                            : command_option(program, option);
    if (!value)
        value = g_environ_getenv(program->target->environment, "GTEST_ALSO_RUN_DISABLED_TESTS");
    return value && !strchr("0fF", *value);
}

static bool is_disabled(const char *name)
{
    return g_str_has_prefix(name, "DISABLED_") || strstr(name, ".DISABLED_") ||
           strstr(name, "/DISABLED_");
}

/* A suite's name ends with a dot, and its tests follow, indented. Either may have a comment. */
static void add_tests(struct suite *suite, struct program *program, GStrv lines)
{
    const bool wants_disabled = runs_disabled_tests(program);
    const char *group = NULL;
    for (char **line = lines; *line; line++) {
        char *comment = strstr(*line, "  # ");
        if (comment)
            *comment = '\0';
        const bool indented = g_str_has_prefix(*line, "  ");
        const char *word = *line + (indented ? 2 : 0);
        if (!*word || strchr(word, ' '))
            continue;
        if (!indented)
            group = g_str_has_suffix(word, ".") ? word : NULL;
        g_autofree char *name = indented && group ? g_strconcat(group, word, NULL) : NULL;
        if (name && (wants_disabled || !is_disabled(name)))
            suite_add_test(suite, program, name);
    }
}

static bool list(struct workbench *bench, struct program *program, GError **error)
{
    /* Under GoogleTest's own shards, a test that is named alone may belong to another. */
    static const char *const unset[] = {"GTEST_TOTAL_SHARDS", "GTEST_SHARD_INDEX", "GTEST_OUTPUT",
                                        "GTEST_BRIEF", "GTEST_COLOR"};
    struct target *target = program->target;
    for (size_t i = 0; i < G_N_ELEMENTS(unset); i++)
        target->environment = g_environ_unsetenv(target->environment, unset[i]);
    g_autoptr(GStrvBuilder) command =
        command_without(program, &(struct grammar){.dropped = TEXTS("--gtest_output")});
    g_strv_builder_add(command, "--gtest_list_tests");
    g_auto(GStrv) lines = listing_lines(bench, program, command, true, error);
    if (lines)
        add_tests(bench->suite, program, lines);
    return lines;
}

static GStrv select_tests(const struct program *program, const char *const *names, bool reporting)
{
    (void)reporting;
    g_autoptr(GStrvBuilder) command = command_without(program, &selecting);
    g_autofree char *joined = g_strjoinv(":", (GStrv)names);
    g_autofree char *filter = g_strconcat("--gtest_filter=", joined, NULL);
    g_strv_builder_add(command, filter);
    return g_strv_builder_end(command);
}

static enum progress read_line(const char *line, char **name)
{
    static const char *const tags[] = {[PROGRESS_STARTED] = "[ RUN      ] ",
                                       [PROGRESS_PASSED] = "[       OK ] ",
                                       [PROGRESS_SKIPPED] = "[  SKIPPED ] ",
                                       [PROGRESS_FAILED] = "[  FAILED  ] "};
    for (enum progress progress = PROGRESS_STARTED; progress <= PROGRESS_FAILED; progress++) {
        const char *tag = tags[progress] ? strstr(line, tags[progress]) : NULL;
        if (tag) {
            const char *start = tag + strlen(tags[progress]);
            *name = g_strndup(start, strcspn(start, " ,"));
            return progress;
        }
    }
    return PROGRESS_NONE;
}

const struct framework googletest_framework = {
    .name = "GoogleTest",
    .marks = TEXTS("_ZN7testing8internal23MakeAndRegisterTestInfo", "gtest_list_tests@D"),
    .list = list,
    .select = select_tests,
    .read_line = read_line,
    .skip_mark = "[  SKIPPED ] ",
};
