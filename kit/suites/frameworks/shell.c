/* Any other runner, through the shell commands of --list and --each. Both get the words after "--"
 * as their last arguments. */
#include "base/message.h"
#include "suites/framework.h"

static GStrv shell_words(const struct program *program, const char *script, const char *name)
{
    g_autoptr(GStrvBuilder) command = g_strv_builder_new();
    g_strv_builder_add_many(command, "/bin/sh", "-c", script, "sh", name, NULL);
    g_strv_builder_addv(command, (const char **)program->target->argv);
    return g_strv_builder_end(command);
}

/* Like --setup it runs uncontrolled, and may build the tests. Its errors go to the terminal. */
static bool list(struct workbench *bench, struct program *program, GError **error)
{
    program->script = bench->suite->settings->each;
    g_auto(GStrv) command = shell_words(program, bench->suite->settings->list, NULL);
    g_autofree char *output = NULL;
    int status = 0;
    if (!g_spawn_sync(NULL, command, NULL, G_SPAWN_DEFAULT, NULL, NULL, &output, NULL, &status,
                      error))
        return false;
    if (status != 0)
        return fail(error,
                    "the --list command failed; make it print a name a line and exit with 0");
    g_auto(GStrv) lines = g_strsplit(output, "\n", -1);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (char **line = lines; *line; line++)
        if (*g_strstrip(*line) && g_hash_table_add(seen, *line))
            suite_add_test(bench->suite, program, *line);
    return program->test_count > 0 ||
           fail(error, "the --list command printed no name; make it print one a line");
}

static GStrv select_tests(const struct program *program, const char *const *names, bool reporting)
{
    (void)reporting;
    return shell_words(program, program->script, names[0]);
}

const struct framework shell_framework = {
    .name = "--each",
    .list = list,
    .select = select_tests,
};
