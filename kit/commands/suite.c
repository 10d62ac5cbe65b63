/* jostle suite: searches every test of a suite, and reports on each. */
#include "suites/suite.h"
#include "base/message.h"
#include "base/self.h"
#include "command.h"
#include "run_options.h"
#include "suites/show/show.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

static bool compile(const char *option, const char *pattern, GRegex **regex, GError **error)
{
    g_autoptr(GError) problem = NULL;
    g_autofree char *text = pattern ? g_utf8_make_valid(pattern, -1) : NULL;
    return !text || (*regex = g_regex_new(text, 0, 0, &problem)) ||
           fail(error, "%s needs a valid regular expression (%s)", option, problem->message);
}

static bool check_command(const struct run_options *options, GError **error)
{
    const struct suite_options *suite = &options->suite;
    if (!suite->list != !suite->each)
        return fail(error, "--list and --each go together: one prints the names of the tests, and "
                           "the other runs the one named $1");
    return suite->each || (options->target->argv[0] && *options->target->argv[0]) ||
           fail(error, "there are no tests to run; give the command that runs them, as in: "
                       "jostle suite -- pytest");
}

/* Before the search, whose result would otherwise be lost. */
static bool check_junit(const char *path, GError **error)
{
    if (!path)
        return true;
    g_autofree char *folder = g_path_get_dirname(path);
    const bool exists = g_file_test(path, G_FILE_TEST_EXISTS);
    errno = *path ? EISDIR : ENOENT;
    return (*path && !g_file_test(path, G_FILE_TEST_IS_DIR) &&
            g_mkdir_with_parents(folder, 0777) == 0 && access(exists ? path : folder, W_OK) == 0) ||
           fail(error, "cannot write '%s' (%s); give --junit another path", path,
                g_strerror(errno));
}

static int report(const struct suite *suite, const struct run_options *options, GError **error)
{
    const enum verdict verdict = suite_verdict(suite);
    suite_print(suite);
    g_autoptr(GError) problem = NULL;
    g_autofree char *page = suite_write_page(suite, &problem);
    if (page)
        say("the whole table is in %s", page);
    else
        say("%s", problem->message);
    if (options->suite.junit && !suite_write_junit(suite, options->suite.junit, error))
        return STATUS_ERROR;
    if (verdict != VERDICT_FAILED && self_interrupted()) {
        fail(error, "interrupted");
        return STATUS_ERROR;
    }
    if (verdict == VERDICT_PASSED && !suite_check_tested(suite, error))
        return STATUS_ERROR;
    if (options->json) {
        json_auto_t *result = suite_json(suite);
        json_dumpf(result, stdout, JSON_REAL_PRECISION(7));
        putchar('\n');
    }
    return verdict_status(verdict);
}

static int search(const struct run_options *options, GError **error)
{
    g_autoptr(GRegex) only = NULL;
    g_autoptr(GRegex) skip = NULL;
    if (!check_command(options, error) || !compile("--only", options->suite.only, &only, error) ||
        !compile("--skip", options->suite.skip, &skip, error) ||
        !run_options_check_out(options, error) || !check_junit(options->suite.junit, error))
        return STATUS_ERROR;
    const struct suite_settings settings = {
        run_options_trial(options), options->budget,    only, skip,
        options->suite.list,        options->suite.each};
    g_autoptr(suite_t) suite = suite_search(&settings, error);
    return suite ? report(suite, options, error) : STATUS_ERROR;
}

static int run_suite(int argc, char **argv, GError **error)
{
    struct run_options options = {.for_suite = true};
    const int status =
        run_options_parse(&options, argc, argv, error) ? search(&options, error) : STATUS_ERROR;
    run_options_clear(&options);
    return status;
}

COMMAND(suite) = {
    .name = "suite",
    .usage = "-- COMMAND...",
    .summary = "Search every test of a suite, each alone, and name the flaky ones",
    .examples = "  jostle suite --time 5m -- pytest\n"
                "  jostle suite --skip Network --junit jostle.xml -- build/unit-tests\n"
                "  jostle suite --list 'ls tests/*.sh' --each 'sh \"$1\"'\n"
                "\n"
                "Known runners: GoogleTest, Catch2, Criterion, CTest, cargo test, pytest,\n"
                "unittest, RSpec and minitest. --time is for the suite, --runs for each test.\n",
    .run = run_suite,
};
