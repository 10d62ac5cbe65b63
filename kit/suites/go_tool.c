#include "go_tool.h"

#include "base/message.h"
#include "base/quote.h"
#include "base/scratch.h"
#include "base/tool.h"

#include <errno.h>

/* Packages are started side by side, so each gets a folder for its program and its note. That holds
 * a folder, a count of words, those words, and variables. */
static const char note_script[] =
    "own=$(mktemp -d \"${0%/*}/started-XXXXXX\") && cp \"$1\" \"$own/program\" &&\n"
    "{ printf '%s\\0' \"$PWD\" $# \"$@\"; env -0; } >\"$own/note\"\n";

/* Where Go builds, and which it removes when it ends. */
#define WORK_FOLDER "/go-build\\d+/b\\d+/"

static void launch_free(void *data)
{
    struct go_launch *launch = data;
    g_free(launch->folder);
    g_strfreev(launch->argv);
    g_strfreev(launch->environment);
    g_free(launch);
}

static bool is_in_work_folder(const char *word)
{
    return strstr(word, "/go-build") && g_regex_match_simple(WORK_FOLDER, word, G_REGEX_RAW, 0);
}

/* A finding needs its program, so the latest build of each package is kept; one with the race
 * detector beside one without. */
static char *keep(const char *file, const char *built_as, const char *folder, GError **error)
{
    g_autoptr(GError) problem = NULL;
    g_autoptr(GMappedFile) mapped = g_mapped_file_new(file, false, &problem);
    const char *bytes = mapped ? g_mapped_file_get_contents(mapped) : "";
    const gsize size = mapped ? g_mapped_file_get_length(mapped) : 0;
    static const char race[] = "build\t-race=true";
    g_autofree char *name = g_path_get_basename(built_as);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, folder, -1);
    g_autofree char *own = g_strdup_printf(
        "%.12s%s", hash, size && memmem(bytes, size, race, strlen(race)) ? "-race" : "");
    g_autofree char *home = g_build_filename(g_get_user_cache_dir(), "jostle", "go", own, NULL);
    g_autofree char *path = g_build_filename(home, name, NULL);
    if (mapped && g_mkdir_with_parents(home, 0700) == 0 &&
        g_file_set_contents_full(path, bytes, (gssize)size, G_FILE_SET_CONTENTS_CONSISTENT, 0700,
                                 &problem))
        return g_steal_pointer(&path);
    fail(error,
         "cannot keep what Go has built in '%s' (%s); set XDG_CACHE_HOME to a folder that can be "
         "written",
         home, problem ? problem->message : g_strerror(errno));
    return NULL;
}

/* `words` start with the program, whose file is now at `file`. Options that name Go's own files
 * only ask for coverage or a log of inputs. */
static GStrv lasting_command(const char *file, char *const *words, guint count, const char *folder,
                             GError **error)
{
    g_autofree char *path = keep(file, words[0], folder, error);
    if (!path)
        return NULL;
    g_autoptr(GStrvBuilder) command = g_strv_builder_new();
    g_strv_builder_add(command, path);
    for (guint i = 1; i < count; i++)
        if (!g_str_has_prefix(words[i], "-test.") || !is_in_work_folder(words[i]))
            g_strv_builder_add(command, words[i]);
    return g_strv_builder_end(command);
}

static bool read_launch(GPtrArray *launches, const char *own, GError **error)
{
    g_autofree char *note = g_build_filename(own, "note", NULL);
    g_autofree char *program = g_build_filename(own, "program", NULL);
    g_autofree char *text = NULL;
    gsize size = 0;
    if (!g_file_get_contents(note, &text, &size, error))
        return false;
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    for (char *word = text; word < text + size; word += strlen(word) + 1)
        g_ptr_array_add(words, word);
    const guint64 count = words->len > 2 ? g_ascii_strtoull(words->pdata[1], NULL, 10) : 0;
    if (count == 0 || count > words->len - 2)
        return fail(error, "cannot read '%s'; check the free space in TMPDIR", note);
    g_ptr_array_add(words, NULL);
    char **all = (char **)words->pdata;
    struct go_launch *launch = g_new0(struct go_launch, 1);
    g_ptr_array_add(launches, launch);
    launch->folder = g_strdup(all[0]);
    launch->environment = g_strdupv(all + 2 + count);
    launch->argv = lasting_command(program, all + 2, (guint)count, launch->folder, error);
    return launch->argv;
}

static gint by_folder(gconstpointer a, gconstpointer b)
{
    return strcmp((*(struct go_launch *const *)a)->folder, (*(struct go_launch *const *)b)->folder);
}

static bool is_option(const char *word, const char *name)
{
    const char *bare = word + strspn(word, "-");
    return bare != word && g_str_has_prefix(bare, name) && strchr("=", bare[strlen(name)]);
}

/* Past -C, which must come before any other option. */
static guint after_folder_option(char *const *command, guint index)
{
    if (!command[index] || !is_option(command[index], "C"))
        return index;
    return index + (strchr(command[index], '=') || !command[index + 1] ? 1 : 2);
}

/* The index of the word `test` or `run`, or 0. */
static guint find_verb(char *const *command, guint go)
{
    const guint verb = after_folder_option(command, go + 1);
    return !g_strcmp0(command[verb], "test") || !g_strcmp0(command[verb], "run") ? verb : 0;
}

static bool build(char *const *command, guint verb, const char *script, GError **error)
{
    const guint first = after_folder_option(command, verb + 1);
    g_autofree char *option = g_strdup_printf("-exec=sh '%s'", script);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (guint i = 0; i < first; i++)
        g_strv_builder_add(builder, command[i]);
    g_strv_builder_add(builder, option);
    g_strv_builder_addv(builder, (const char **)command + first);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    g_autofree char *output = NULL;
    say("building with Go");
    if (tool_run((const char *const *)words, G_MAXINT32, &output))
        return true;
    g_autofree char *shown = shell_command((GStrv)command);
    return fail(error, "'%s' could not build its programs. Its output is:\n%s", shown,
                g_strchomp(output));
}

GPtrArray *go_tool_build(char *const *command, guint go, GError **error)
{
    const guint verb = find_verb(command, go);
    if (!verb) {
        fail(error, "of Go's commands, jostle knows 'go test' and 'go run'");
        return NULL;
    }
    g_autoptr(scratch_t) scratch = scratch_new(error);
    g_autofree char *script = scratch ? g_build_filename(scratch, "note", NULL) : NULL;
    if (!script || !g_file_set_contents(script, note_script, -1, error) ||
        !build(command, verb, script, error))
        return NULL;
    g_autoptr(GPtrArray) launches = g_ptr_array_new_with_free_func(launch_free);
    g_autoptr(GDir) folder = g_dir_open(scratch, 0, error);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *own = g_build_filename(scratch, name, NULL);
        if (g_str_has_prefix(name, "started-") && !read_launch(launches, own, error))
            return NULL;
    }
    if (folder && !launches->len)
        fail(error, "Go started no program; check that the package has tests, and leave out -c, -n "
                    "and -exec");
    g_ptr_array_sort(launches, by_folder);
    return launches->len ? g_steal_pointer(&launches) : NULL;
}

/* The index of the word `go`, which may follow `env` and its variables; or -1. */
static int find_go(char *const *command)
{
    for (int i = 0; command[i]; i++) {
        g_autofree char *name = g_path_get_basename(command[i]);
        if (i > 0 ? strchr(command[i], '=') != NULL : g_str_equal(name, "env"))
            continue;
        return g_str_equal(name, "go") && find_verb(command, (guint)i) ? i : -1;
    }
    return -1;
}

static void replace_words(GStrv *words, GStrv *others)
{
    g_strfreev(*words);
    *words = g_steal_pointer(others);
}

bool go_tool_resolve(struct target *target, GError **error)
{
    if (is_in_work_folder(target->argv[0])) {
        GStrv command = lasting_command(target->argv[0], target->argv, g_strv_length(target->argv),
                                        target->directory, error);
        if (!command)
            return false;
        replace_words(&target->argv, &command);
        return true;
    }
    const int go = find_go(target->argv);
    if (go < 0)
        return true;
    g_autoptr(GPtrArray) launches = go_tool_build(target->argv, (guint)go, error);
    if (!launches)
        return false;
    if (launches->len > 1)
        return fail(
            error,
            "the command tests %u packages, and 'jostle run' searches one program; name one "
            "package, or use 'jostle suite'",
            launches->len);
    struct go_launch *launch = launches->pdata[0];
    replace_words(&target->argv, &launch->argv);
    replace_words(&target->environment, &launch->environment);
    g_free(target->directory);
    target->directory = g_steal_pointer(&launch->folder);
    return true;
}
