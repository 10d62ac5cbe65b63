/* Catch2, versions 2 and 3. A test's name is that of its test case. */
#include "suites/framework.h"

#define LIST_OPTIONS "-l", "--list-tests", "--list-test-names-only"
#define FLAGS                                                                                     \
    TEXTS("-s", "--success", "-b", "--break", "-e", "--nothrow", "-i", "--invisibles", "-a",      \
          "--abort", "-#", "--filenames-as-tags", "--skip-benchmarks", "--benchmark-no-analysis", \
          "--allow-running-no-tests", LIST_OPTIONS)
#define REPORT_OPTIONS LIST_OPTIONS, "-r", "--reporter", "-o", "--out", "-v", "--verbosity"

static const struct grammar listing = {.flags = FLAGS, .dropped = TEXTS(REPORT_OPTIONS, "--order")};
static const struct grammar selecting = {
    .flags = FLAGS,
    .dropped = TEXTS(REPORT_OPTIONS, "-f", "--input-file", "--shard-count", "--shard-index"),
    .drops_operands = true};

static bool is_v2(const struct program *program)
{
    return program->framework == &catch2_v2_framework;
}

/* With `all`, whatever the user's filter says. */
static GStrv list_names(struct workbench *bench, struct program *program, bool all, GError **error)
{
    g_autoptr(GStrvBuilder) command = command_without(program, all ? &selecting : &listing);
    if (all)
        g_strv_builder_add(command, "*");
    if (is_v2(program))
        g_strv_builder_add(command, "--list-test-names-only");
    else
        g_strv_builder_add_many(command, "--list-tests", "--verbosity", "quiet", NULL);
    /* Version 2 exits with the number of tests. */
    g_auto(GStrv) lines = listing_lines(bench, program, command, !is_v2(program), error);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (char **line = lines; line && *line; line++) {
        const bool quoted = g_str_has_prefix(*line, "\"#") && g_str_has_suffix(*line, "\"");
        if (quoted)
            (*line)[strlen(*line) - 1] = '\0';
        const char *name = g_strstrip(*line + quoted);
        if (*name)
            g_strv_builder_add(names, name);
    }
    return lines ? g_strv_builder_end(names) : NULL;
}

/* No escape keeps a star at either end of a name from matching anything. */
static bool is_wild(const char *name)
{
    return *name == '*' || g_str_has_suffix(name, "*");
}

/* Nor can a filter tell apart names that differ only in case, so such tests count as one. */
static int by_folded_name(const void *left, const void *right)
{
    const char *a = *(char *const *)left, *b = *(char *const *)right;
    const int order = g_ascii_strcasecmp(a, b);
    return order ? order : strcmp(a, b);
}

static bool list(struct workbench *bench, struct program *program, GError **error)
{
    g_auto(GStrv) names = list_names(bench, program, false, error);
    if (!names)
        return false;
    qsort(names, g_strv_length(names), sizeof *names, by_folded_name);
    g_autoptr(GString) twins = g_string_new(NULL);
    for (char **name = names; *name; name++) {
        if (is_wild(*name) && !program->all_names &&
            !(program->all_names = list_names(bench, program, true, error)))
            return false;
        if (name[1] && g_str_equal(*name, name[1]))
            continue;
        g_string_append(twins, *name);
        if (name[1] && g_ascii_strcasecmp(*name, name[1]) == 0) {
            g_string_append(twins, " | ");
            continue;
        }
        suite_add_test(bench->suite, program, twins->str)->own_name += twins->len - strlen(*name);
        g_string_truncate(twins, 0);
    }
    return true;
}

static void write_name(GString *filter, const char *name)
{
    for (const char *letter = name; *letter; letter++) {
        if (strchr(letter == name ? "\\,[]\"~-" : "\\,[]\"", *letter))
            g_string_append_c(filter, '\\');
        g_string_append_c(filter, *letter);
    }
}

/* Its own pattern, less each other test that it would match. */
static void write_wild_name(GString *filter, const char *name, char *const *others)
{
    g_string_append_c(filter, '"');
    write_name(filter, name);
    g_string_append_c(filter, '"');
    g_autofree char *pattern = g_ascii_strdown(name, -1);
    for (; *others; others++) {
        g_autofree char *other = g_ascii_strdown(*others, -1);
        if (is_wild(other) || !g_pattern_match_simple(pattern, other))
            continue;
        g_string_append(filter, "~\"");
        write_name(filter, *others);
        g_string_append_c(filter, '"');
    }
}

static GStrv select_tests(const struct program *program, const char *const *names, bool reporting)
{
    g_autoptr(GStrvBuilder) command = command_without(program, &selecting);
    g_autoptr(GString) filter = g_string_new(NULL);
    for (const char *const *name = names; *name; name++) {
        if (name != names)
            g_string_append_c(filter, ',');
        if (g_str_has_prefix(*name, "exclude:")) /* which would mean the opposite */
            g_string_append_c(filter, '*');
        if (is_wild(*name))
            write_wild_name(filter, *name, program->all_names);
        else
            write_name(filter, *name);
    }
    /* A name that matches nothing must not pass, and a test that skips itself must not fail. */
    g_strv_builder_add_many(command, filter->str, "--warn",
                            is_v2(program) ? "NoTests" : "UnmatchedTestSpec",
                            is_v2(program) ? NULL : "--allow-running-no-tests", NULL);
    if (reporting)
        g_strv_builder_add_many(command, "--reporter", "xml", NULL);
    return g_strv_builder_end(command);
}

static char *attribute_text(const char *start)
{
    static const char *const entities[][2] = {
        {"&lt;", "<"}, {"&gt;", ">"}, {"&quot;", "\""}, {"&amp;", "&"}};
    GString *text = g_string_new_len(start, (gssize)strcspn(start, "\""));
    for (size_t i = 0; i < G_N_ELEMENTS(entities); i++)
        g_string_replace(text, entities[i][0], entities[i][1], 0);
    return g_string_free(text, false);
}

static enum progress read_line(const char *line, char **name)
{
    static const char start[] = "<TestCase name=\"";
    if (strstr(line, start)) {
        *name = attribute_text(strstr(line, start) + strlen(start));
        return PROGRESS_STARTED;
    }
    if (!strstr(line, "<OverallResult success="))
        return PROGRESS_NONE;
    if (!strstr(line, "success=\"true\""))
        return PROGRESS_FAILED;
    return strstr(line, "skips=") && !strstr(line, "skips=\"0\"") ? PROGRESS_SKIPPED
                                                                  : PROGRESS_PASSED;
}

/* It matches every test against every name. */
enum { BATCH_LIMIT = 256 };

const struct framework catch2_v2_framework = {
    .name = "Catch2",
    .marks = TEXTS("--list-test-names-only"),
    .list = list,
    .select = select_tests,
    .read_line = read_line,
    .batch_limit = BATCH_LIMIT,
};

const struct framework catch2_v3_framework = {
    .name = "Catch2",
    .marks = TEXTS("_ZN5Catch7AutoReg", "--list-listeners"),
    .skip_mark = "test cases: 1 | 1 skipped",
    .list = list,
    .select = select_tests,
    .read_line = read_line,
    .batch_limit = BATCH_LIMIT,
};
