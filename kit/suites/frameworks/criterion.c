/* Criterion. A test's name is suite::test, as its reports have it. */
#include "suites/framework.h"

#include <fnmatch.h>

#define REPORT_OPTIONS "--tap", "--xml", "--json"

static const struct grammar selecting = {
    .flags = TEXTS("-l", "--list", "--always-succeed", "-q", "--quiet", "-f", "--fail-fast",
                   "--ascii", "-S", "--short-filename", "--verbose", "--crash", "--full-stats",
                   "--ignore-warnings", REPORT_OPTIONS),
    .dropped = TEXTS("-l", "--list", "--filter", "-j", "--jobs", "-q", "--quiet", "--verbose",
                     "--color", "-O", "--output", "--always-succeed", REPORT_OPTIONS)};

/* The list is a tree, "suite: 2 tests" with a branch for each, and ignores the filter. */
static void add_tests(struct suite *suite, struct program *program, GStrv lines)
{
    const char *filter = command_option(program, "--filter");
    if (!filter)
        filter = g_environ_getenv(program->target->environment, "CRITERION_TEST_PATTERN");
    g_autofree char *group = NULL;
    for (char **line = lines; *line; line++) {
        const char *branch = strstr(*line, "-- "), *colon = strstr(*line, ": ");
        if (!branch && colon) {
            g_free(group);
            group = g_strndup(*line, (gsize)(colon - *line));
        }
        const char *test = branch && group ? branch + strlen("-- ") : NULL;
        if (!test || g_str_has_suffix(test, " (skipped)"))
            continue;
        g_autofree char *path = g_strconcat(group, "/", test, NULL);
        g_autofree char *name = g_strconcat(group, "::", test, NULL);
        if (!filter || fnmatch(filter, path, FNM_EXTMATCH) == 0)
            suite_add_test(suite, program, name);
    }
}

/* Every test is a new process, which would patch Criterion and all that it needs again. */
static void spare_libraries(struct program *program)
{
    static const char *const needed[] = {"libnanomsg", "libgit2",        "libmbed",     "libssh2",
                                         "libcrypto",  "libkrb5",        "libk5crypto", "libgssapi",
                                         "libpcre2",   "libhttp_parser", "libz."};
    program_spare(program, "libcriterion*");
    for (size_t i = 0; i < G_N_ELEMENTS(needed); i++) {
        g_autofree char *pattern = g_strconcat(needed[i], "*", NULL);
        if (!program_holds(program, needed[i])) /* or the tests may use it too */
            program_spare(program, pattern);
    }
}

static bool list(struct workbench *bench, struct program *program, GError **error)
{
    spare_libraries(program);
    g_autoptr(GStrvBuilder) command = command_without(program, &selecting);
    g_strv_builder_add_many(command, "--list", "--ascii", NULL);
    g_auto(GStrv) lines = listing_lines(bench, program, command, true, error);
    if (lines)
        add_tests(bench->suite, program, lines);
    return lines;
}

/* Writes a pattern for these sorted names, from their letter `depth` on. Criterion tries every
 * alternative at every letter of every test's name, so what names have in common is written once.
 */
static void write_pattern(GString *pattern, const char *const *names, size_t count, size_t depth)
{
    const char *first = names[0], *last = names[count - 1];
    for (; first[depth] && first[depth] == last[depth]; depth++)
        g_string_append_c(pattern, first[depth]);
    size_t start = 0;
    while (start < count && !names[start][depth])
        start++;
    if (start == count)
        return;
    g_string_append(pattern, start ? "?(" : "@(");
    for (size_t end = start; start < count; start = end) {
        while (end < count && names[end][depth] == names[start][depth])
            end++;
        write_pattern(pattern, names + start, end - start, depth);
        g_string_append_c(pattern, end < count ? '|' : ')');
    }
}

static int by_text(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static GStrv select_tests(const struct program *program, const char *const *names, bool reporting)
{
    g_autoptr(GStrvBuilder) command = command_without(program, &selecting);
    g_auto(GStrv) sorted = g_strdupv((GStrv)names);
    qsort(sorted, g_strv_length(sorted), sizeof *sorted, by_text);
    g_autoptr(GString) filter = g_string_new("--filter=");
    write_pattern(filter, (const char *const *)sorted, g_strv_length(sorted), 0);
    g_string_replace(filter, "::", "/", 0);
    g_strv_builder_add_many(command, filter->str, "--jobs=1", NULL);
    if (reporting)
        g_strv_builder_add_many(command, "--verbose", "--color=never", NULL);
    return g_strv_builder_end(command);
}

static enum progress read_line(const char *line, char **name)
{
    static const char *const tags[] = {[PROGRESS_STARTED] = "[RUN ] ",
                                       [PROGRESS_PASSED] = "[PASS] ",
                                       [PROGRESS_SKIPPED] = "[SKIP] ",
                                       [PROGRESS_FAILED] = "[FAIL] "};
    for (enum progress progress = PROGRESS_STARTED; progress <= PROGRESS_FAILED; progress++) {
        if (tags[progress] && g_str_has_prefix(line, tags[progress])) {
            const char *start = line + strlen(tags[progress]), *end = strstr(start, ": ");
            *name = end ? g_strndup(start, (gsize)(end - start)) : g_strdup(start);
            return progress;
        }
    }
    return PROGRESS_NONE;
}

const struct framework criterion_framework = {
    .name = "Criterion",
    .marks = TEXTS("criterion_internal_test_main"),
    .list = list,
    .select = select_tests,
    .read_line = read_line,
    .skip_mark = "Synthesis: Tested: 0 |",
    .starts_workers = true,
    .batch_limit = 32, /* each test takes a process, and other jobs should have their share */
};
