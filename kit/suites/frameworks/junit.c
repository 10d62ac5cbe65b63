/* JUnit 4 and 5, under any of their launchers, Maven or Gradle. The command stays as it is: the
 * JVM's adapter lists and chooses the tests as their classes load. A test's name is
 * shop.CartTest#adds. */
#include "suites/framework.h"

#include <jostle_tests.h>

static GStrvBuilder *command_for(const struct program *program, const char *name)
{
    GStrvBuilder *command = g_strv_builder_new();
    g_autofree char *variable = g_strconcat(JAVA_TEST_VARIABLE "=", name, NULL);
    g_strv_builder_add_many(command, "env", variable, NULL);
    g_strv_builder_addv(command, (const char **)program->target->argv);
    return command;
}

/* A build tool may put something before a line, and one class may be loaded more than once. */
static bool list(struct workbench *bench, struct program *program, GError **error)
{
    g_autoptr(GStrvBuilder) command = command_for(program, "");
    g_auto(GStrv) lines = listing_lines(bench, program, command, true, error);
    if (!lines)
        return false;
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (char **line = lines; *line; line++) {
        char *mark = strstr(*line, JAVA_TEST_LISTED);
        char *name = mark ? g_strchomp(mark + strlen(JAVA_TEST_LISTED)) : NULL;
        if (name && g_hash_table_add(seen, name))
            suite_add_test(bench->suite, program, name);
    }
    g_autofree char *output = g_strjoinv("\n", lines);
    return g_hash_table_size(seen) > 0 ||
           listing_failed(program,
                          "it loaded no test of JUnit 4 or 5 in a JVM that jostle controls; Maven "
                          "must fork one, and Gradle needs --no-daemon and cleanTest",
                          output, error);
}

static GStrv select_tests(const struct program *program, const char *const *names, bool reporting)
{
    (void)reporting;
    g_autoptr(GStrvBuilder) command = command_for(program, names[0]);
    return g_strv_builder_end(command);
}

const struct framework junit_framework = {
    .name = "JUnit",
    .command = "java",
    .other_commands = TEXTS("mvn", "mvnw", "gradle", "gradlew"),
    .loads_slowly = true,
    .list = list,
    .select = select_tests,
    .skip_mark = JAVA_TEST_NOT_RUN,
};
