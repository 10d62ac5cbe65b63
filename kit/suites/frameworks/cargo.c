/* `cargo test`. Cargo builds the binaries as it would anyway, and starts each through a script that
 * only notes its folder, arguments and environment. So Cargo itself reads the user's options. */
#include "base/message.h"
#include "base/scratch.h"
#include "base/self.h"
#include "base/tool.h"
#include "suites/framework.h"

#define RUNNER_VARIABLE "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER"

/* Each note is a folder, a count of words, those words, and variables up to an empty one. */
static const char note_script[] =
    "{ printf '%s\\0' \"$PWD\" $# \"$@\"; env -0; printf '\\0'; } >>\"${0%/*}/notes\"\n";

struct notes {
    const char *next;
    const char *end;
};

static const char *next_note(struct notes *notes)
{
    const char *text = notes->next < notes->end ? notes->next : "";
    notes->next += strlen(text) + 1;
    return text;
}

static GStrv read_environment(struct notes *notes)
{
    g_autoptr(GStrvBuilder) entries = g_strv_builder_new();
    for (const char *entry; *(entry = next_note(notes));)
        g_strv_builder_add(entries, entry);
    return g_environ_unsetenv(g_strv_builder_end(entries), RUNNER_VARIABLE);
}

/* Cargo calls a binary NAME-HASH. */
static char *binary_name(const char *path)
{
    char *name = g_path_get_basename(path);
    if (strrchr(name, '-'))
        *strrchr(name, '-') = '\0';
    return name;
}

static bool add_binary(struct workbench *bench, const struct program *cargo, struct notes *notes,
                       GError **error)
{
    const char *folder = next_note(notes);
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    for (guint64 count = g_ascii_strtoull(next_note(notes), NULL, 10); count > 0; count--)
        g_ptr_array_add(words, (void *)next_note(notes));
    if (words->len > 1 && g_str_equal(words->pdata[words->len - 1], "--list"))
        g_ptr_array_set_size(words, (gint)words->len - 1);
    g_ptr_array_add(words, NULL);
    struct program *program =
        suite_add_program(bench->suite, cargo->target, (const char *const *)words->pdata);
    g_auto(GStrv) environment = read_environment(notes);
    program_move(program, folder, environment);
    /* rustdoc builds its tests in a folder that it removes. */
    if (!words->pdata[0] || !g_file_test(words->pdata[0], G_FILE_TEST_EXISTS))
        return true;
    program->name = binary_name(words->pdata[0]);
    program->framework = framework_of_executable(program);
    if (program->framework)
        return program->framework->list(bench, program, error);
    program_add_as_test(bench->suite, program, program->name); /* harness = false */
    return true;
}

static bool is_cargo_test(const struct program *cargo)
{
    char *const *word = cargo->target->argv + cargo->executable + 1;
    for (; *word && !g_strv_contains(TEXTS("--", "nextest", "miri"), *word); word++)
        if (g_strv_contains(TEXTS("test", "t"), *word))
            return true;
    return false;
}

/* The time that the build takes is not taken from the search. */
static bool build(struct suite *suite, const struct program *cargo, const char *script,
                  GError **error)
{
    g_autofree char *variable = g_strconcat(RUNNER_VARIABLE "=sh ", script, NULL);
    g_autoptr(GStrvBuilder) command = g_strv_builder_new();
    g_strv_builder_add_many(command, "env", variable, NULL);
    g_strv_builder_addv(command, (const char **)cargo->target->argv);
    if (!g_strv_contains((const char *const *)cargo->target->argv + cargo->executable, "--"))
        g_strv_builder_add(command, "--");
    g_strv_builder_add(command, "--list"); /* so that rustdoc runs none of its own */
    g_auto(GStrv) words = g_strv_builder_end(command);
    g_autofree char *output = NULL;
    say("building the tests with Cargo");
    const uint64_t start = self_elapsed();
    if (!tool_run((const char *const *)words, G_MAXINT32, &output))
        return listing_failed(cargo, "Cargo failed", output, error);
    suite_add_time(suite, self_elapsed() - start);
    if (strstr(output, "): test\n"))
        suite_remark(suite, "doc-tests were left out, because rustdoc keeps no binary of them");
    return true;
}

static bool list(struct workbench *bench, struct program *cargo, GError **error)
{
    if (!is_cargo_test(cargo))
        return listing_failed(cargo, "of Cargo's commands, jostle knows 'cargo test'", "", error);
    g_autoptr(scratch_t) scratch = scratch_new(error);
    if (!scratch)
        return false;
    if (strpbrk(scratch, " \t"))
        return fail(error,
                    "Cargo cannot start a script in '%s'; set TMPDIR to a path with no space",
                    scratch);
    g_autofree char *script = g_build_filename(scratch, "note", NULL);
    g_autofree char *path = g_build_filename(scratch, "notes", NULL);
    if (!g_file_set_contents(script, note_script, -1, error) ||
        !build(bench->suite, cargo, script, error))
        return false;
    g_autofree char *text = NULL;
    gsize size = 0;
    if (!g_file_get_contents(path, &text, &size, NULL))
        return listing_failed(cargo, "Cargo started no test binary for x86_64-unknown-linux-gnu",
                              "", error);
    for (struct notes notes = {text, text + size}; notes.next < notes.end;)
        if (!add_binary(bench, cargo, &notes, error))
            return false;
    return true;
}

const struct framework cargo_framework = {.name = "Cargo", .command = "cargo", .list = list};
