/* Go's package `testing`, and `go test`, which leads to a program of it for each package. */
#include "base/message.h"
#include "base/self.h"
#include "suites/framework.h"
#include "suites/go_tool.h"

static const char *const *const flags =
    TEXTS("-test.v", "-test.short", "-test.failfast", "-test.paniconexit0", "-test.fullpath",
          "-test.benchmem");

/* The value of the last such option, or "". */
static const char *option_value(const struct program *program, const char *name)
{
    const char *value = command_option(program, name);
    return value ? value : "";
}

/* Go's options have one dash however long they are, so the general grammar misreads them. */
static GStrvBuilder *bare_command(const struct program *program)
{
    const char *const *const dropped =
        TEXTS("-test.run", "-test.v", "-test.list", "-test.bench", "-test.fuzz", "-test.shuffle");
    GStrvBuilder *builder = g_strv_builder_new();
    char *const *words = program->target->argv;
    for (guint i = 0; words[i]; i++) {
        g_autofree char *name = g_strndup(words[i], strcspn(words[i], "="));
        if (i <= program->executable || !g_strv_contains(dropped, name))
            g_strv_builder_add(builder, words[i]);
        else if (!strchr(words[i], '=') && !g_strv_contains(flags, name) && words[i + 1])
            i++;
    }
    return builder;
}

/* Where the part of a pattern starts that chooses subtests: at a slash outside any brackets. */
static const char *subtest_pattern(const char *pattern)
{
    for (int depth = 0; *pattern && (*pattern != '/' || depth > 0); pattern++) {
        depth += (*pattern == '(' || *pattern == '[') - (*pattern == ')' || *pattern == ']');
        pattern += *pattern == '\\' && pattern[1];
    }
    return pattern;
}

static bool list_tests(struct workbench *bench, struct program *program, GError **error)
{
    const char *pattern = option_value(program, "-test.run");
    const int length = (int)(subtest_pattern(pattern) - pattern);
    g_autofree char *option =
        length ? g_strdup_printf("-test.list=%.*s", length, pattern) : g_strdup("-test.list=.");
    g_autoptr(GStrvBuilder) command = bare_command(program);
    g_strv_builder_add(command, option);
    g_auto(GStrv) lines = listing_lines(bench, program, command, true, error);
    for (char **line = lines; line && *line; line++)
        if (g_regex_match_simple("^(Test|Example|Fuzz)[^\\s:]*$", *line, G_REGEX_RAW, 0))
            suite_add_test(bench->suite, program, *line);
    return lines;
}

static GStrv select_tests(const struct program *program, const char *const *names, bool reporting)
{
    (void)reporting;
    g_autoptr(GStrvBuilder) command = bare_command(program);
    g_autofree char *joined = g_strjoinv("|", (GStrv)names);
    g_autofree char *option = g_strconcat(
        "-test.run=^(", joined, ")$", subtest_pattern(option_value(program, "-test.run")), NULL);
    g_strv_builder_add_many(command, "-test.v", option, NULL);
    return g_strv_builder_end(command);
}

/* A subtest's result is indented, and its name has a slash. */
static enum progress read_line(const char *line, char **name)
{
    static const char *const tags[] = {[PROGRESS_STARTED] = "=== RUN   ",
                                       [PROGRESS_PASSED] = "--- PASS: ",
                                       [PROGRESS_SKIPPED] = "--- SKIP: ",
                                       [PROGRESS_FAILED] = "--- FAIL: "};
    for (enum progress progress = PROGRESS_STARTED; progress <= PROGRESS_FAILED; progress++) {
        const char *tag = tags[progress] ? strstr(line, tags[progress]) : NULL;
        const char *start = tag ? tag + strlen(tags[progress]) : "";
        const size_t length = strcspn(start, " /");
        if (tag && start[length] != '/') {
            *name = g_strndup(start, length);
            return progress;
        }
    }
    return PROGRESS_NONE;
}

const struct framework go_testing_framework = {
    .name = "Go's testing",
    .marks = TEXTS("testing.MainStart"),
    .list = list_tests,
    .select = select_tests,
    .read_line = read_line,
    .skip_mark = "\n--- SKIP: ",
};

static bool list_packages(struct workbench *bench, struct program *go, GError **error)
{
    const uint64_t start = self_elapsed();
    g_autoptr(GPtrArray) launches = go_tool_build(go->target->argv, go->executable, error);
    if (!launches)
        return false;
    suite_add_time(bench->suite, self_elapsed() - start);
    for (guint i = 0; i < launches->len; i++) {
        const struct go_launch *launch = launches->pdata[i];
        struct program *program =
            suite_add_program(bench->suite, go->target, (const char *const *)launch->argv);
        program_move(program, launch->folder, launch->environment);
        const char *below = g_str_has_prefix(launch->folder, go->target->directory)
                                ? launch->folder + strlen(go->target->directory)
                                : "";
        program->name = *below == '/' ? g_strdup(below + 1) : g_path_get_basename(launch->folder);
        program->framework = framework_of_executable(program);
        if (!program->framework)
            program_add_as_test(bench->suite, program, program->name);
        else if (!program->framework->list(bench, program, error))
            return false;
    }
    return true;
}

const struct framework go_framework = {.name = "Go", .command = "go", .list = list_packages};
