/* CTest. It lists the tests that the user's options choose, and jostle runs their commands itself.
 * A test's name is CTest's; one that is a whole suite in a known framework is split, as TEST/NAME.
 */
#include "base/message.h"
#include "base/tool.h"
#include "suites/framework.h"

#include <jansson.h>

enum { LISTING_SECONDS = 600 }; /* it may have to ask every binary for its tests */

/* A test with one of these is run through CTest, which knows what they mean. */
static const char *const *const intricate_properties =
    TEXTS("WILL_FAIL", "PASS_REGULAR_EXPRESSION", "FIXTURES_REQUIRED", "ENVIRONMENT_MODIFICATION",
          "RESOURCE_GROUPS", "REQUIRED_FILES");

static json_t *property(const json_t *test, const char *name)
{
    const json_t *properties = json_object_get(test, "properties");
    for (size_t i = 0; i < json_array_size(properties); i++) {
        const json_t *entry = json_array_get(properties, i);
        if (g_strcmp0(json_string_value(json_object_get(entry, "name")), name) == 0)
            return json_object_get(entry, "value");
    }
    return NULL;
}

static GStrv texts_of(const json_t *array)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_is_string(json_array_get(array, i)))
            g_strv_builder_add(builder, json_string_value(json_array_get(array, i)));
    return g_strv_builder_end(builder);
}

static const char *executable_of(const json_t *test)
{
    return json_string_value(json_array_get(json_object_get(test, "command"), 0));
}

static bool needs_ctest(const json_t *test)
{
    for (const char *const *name = intricate_properties; *name; name++)
        if (property(test, *name) && !json_is_false(property(test, *name)))
            return true;
    /* The one that gtest_discover_tests sets goes with an exit status of 0. */
    g_auto(GStrv) skips = texts_of(property(test, "SKIP_REGULAR_EXPRESSION"));
    return !executable_of(test) || (skips[0] && (skips[1] || !strstr(skips[0], "[  SKIPPED ")));
}

static void add_through_ctest(struct suite *suite, const struct program *ctest, const char *name)
{
    const struct grammar selecting = {
        .dropped = TEXTS("-R", "--tests-regex", "-I", "--tests-information", "-U", "--union", "-j",
                         "--parallel", "--rerun-failed", "--output-on-failure")};
    g_autoptr(GStrvBuilder) command = command_without(ctest, &selecting);
    g_autofree char *escaped = g_regex_escape_string(name, -1);
    g_autofree char *pattern = g_strconcat("^", escaped, "$", NULL);
    g_strv_builder_add_many(command, "--output-on-failure", "-R", pattern, NULL);
    g_auto(GStrv) words = g_strv_builder_end(command);
    struct program *program = suite_add_program(suite, ctest->target, (const char *const *)words);
    program->skip_mark = "***Skipped";
    program_add_as_test(suite, program, name);
}

static void apply_properties(struct program *program, const json_t *test)
{
    struct target *target = program->target;
    const char *folder = json_string_value(property(test, "WORKING_DIRECTORY"));
    if (folder) {
        g_free(target->directory);
        target->directory = g_strdup(folder);
        target->environment = g_environ_setenv(target->environment, "PWD", folder, true);
    }
    g_auto(GStrv) variables = texts_of(property(test, "ENVIRONMENT"));
    for (char **variable = variables; *variable; variable++) {
        g_auto(GStrv) parts = g_strsplit(*variable, "=", 2);
        if (parts[0] && parts[1])
            program_set_variable(program, parts[0], parts[1]);
    }
    const json_t *skip_status = property(test, "SKIP_RETURN_CODE");
    program->skip_status = (int)json_integer_value(skip_status);
    if (program->skip_status)
        g_array_append_val(target->ok_exits, program->skip_status);
    if (property(test, "SKIP_REGULAR_EXPRESSION")) /* see needs_ctest */
        program->skip_mark = googletest_framework.skip_mark;
    g_auto(GStrv) patterns = texts_of(property(test, "FAIL_REGULAR_EXPRESSION"));
    for (char **pattern = patterns; *pattern; pattern++) {
        g_autofree char *others = target->fail_on_output;
        target->fail_on_output = g_strjoin("|", *pattern, others, NULL);
    }
}

/* False if the program turns out not to be a suite of several tests. */
static bool split(struct workbench *bench, struct program *program)
{
    struct suite *suite = bench->suite;
    const guint chosen = suite->tests->len, others = suite->other_tests->len;
    program->qualifies = true;
    program->framework = framework_of_executable(program);
    if (program->framework && program->framework->list(bench, program, NULL) &&
        program->test_count > 1)
        return true;
    g_ptr_array_set_size(suite->tests, (gint)chosen);
    g_ptr_array_set_size(suite->other_tests, (gint)others);
    program->test_count = 0;
    return false;
}

static void add_test(struct workbench *bench, const struct program *ctest, const json_t *test,
                     bool owns_executable)
{
    const char *name = json_string_value(json_object_get(test, "name"));
    /* CTest runs a fixture's steps with each test that needs them. */
    if (!name || json_is_true(property(test, "DISABLED")) || property(test, "FIXTURES_SETUP") ||
        property(test, "FIXTURES_CLEANUP"))
        return;
    if (needs_ctest(test)) {
        add_through_ctest(bench->suite, ctest, name);
        return;
    }
    g_auto(GStrv) command = texts_of(json_object_get(test, "command"));
    struct program *program =
        suite_add_program(bench->suite, ctest->target, (const char *const *)command);
    program->name = g_strdup(name);
    apply_properties(program, test);
    if (!owns_executable || !split(bench, program))
        program_add_as_test(bench->suite, program, name);
}

static void add_tests(struct workbench *bench, const struct program *ctest, const json_t *tests)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) shared = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < json_array_size(tests); i++) {
        char *executable = (char *)executable_of(json_array_get(tests, i));
        if (executable && !g_hash_table_add(seen, executable))
            g_hash_table_add(shared, executable);
    }
    for (size_t i = 0; i < json_array_size(tests); i++) {
        const json_t *test = json_array_get(tests, i);
        add_test(bench, ctest, test,
                 executable_of(test) && !g_hash_table_contains(shared, executable_of(test)));
    }
}

static bool list(struct workbench *bench, struct program *ctest, GError **error)
{
    g_autoptr(GStrvBuilder) command = command_without(ctest, &(struct grammar){0});
    g_strv_builder_add(command, "--show-only=json-v1");
    g_auto(GStrv) words = g_strv_builder_end(command);
    g_autofree char *output = NULL;
    const bool passed = tool_run((const char *const *)words, LISTING_SECONDS, &output);
    const char *start = strstr(output, "{\n");
    json_auto_t *listing = passed && start ? json_loads(start, JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    if (!listing)
        return listing_failed(ctest, "run it in the build folder, with CMake 3.14 or later", output,
                              error);
    add_tests(bench, ctest, json_object_get(listing, "tests"));
    return true;
}

const struct framework ctest_framework = {.name = "CTest", .command = "ctest", .list = list};
