/* Paths, and the scratch folders, which the suite's main process removes when all tests are done.
 */
#include "keep.h"
#include "support.h"

#include <criterion/hooks.h>
#include <glib/gstdio.h>

static const char ROOT_VARIABLE[] = "TEST_SCRATCH_ROOT";

void *keep_until_exit(void *memory)
{
    static GSList *kept;
    kept = g_slist_prepend(kept, memory);
    return memory;
}

ReportHook(PRE_ALL)(struct criterion_test_set *tests)
{
    (void)tests;
    g_autoptr(GError) error = NULL;
    g_autofree char *root = g_dir_make_tmp("jostle-test-XXXXXX", &error);
    g_assert_no_error(error);
    g_chmod(root, 0711);
    g_setenv(ROOT_VARIABLE, root, true);
}

ReportHook(POST_ALL)(struct criterion_global_stats *statistics)
{
    (void)statistics;
    const char *const *argv =
        WORDS("sh", "-c", "chmod -R u+rwX \"$0\"; rm -rf \"$0\"", g_getenv(ROOT_VARIABLE));
    g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL, NULL,
                 NULL);
}

const char *formatted(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return keep_until_exit(text);
}

const char *built_path(const char *relative)
{
    return keep_until_exit(g_canonicalize_filename(relative, BUILD_ROOT));
}

const char *source_path(const char *relative)
{
    return keep_until_exit(g_canonicalize_filename(relative, SOURCE_ROOT));
}

const char *target_path(const char *name)
{
    return built_path(formatted("tests/targets/%s", name));
}

const char *scratch_path(const char *relative)
{
    static char *folder;
    if (!folder) {
        folder = g_build_filename(g_getenv(ROOT_VARIABLE), "XXXXXX", NULL);
        cr_assert(g_mkdtemp_full(folder, 0755), "cannot make a scratch folder");
    }
    return keep_until_exit(g_canonicalize_filename(relative, folder));
}

const char *write_text(const char *path, const char *text)
{
    const char *absolute = scratch_path(path);
    g_autofree char *folder = g_path_get_dirname(absolute);
    g_mkdir_with_parents(folder, 0755);
    const int mode = g_str_has_prefix(text, "#!") ? 0755 : 0644;
    cr_assert(g_file_set_contents_full(absolute, text, -1, G_FILE_SET_CONTENTS_NONE, mode, NULL),
              "cannot write %s", absolute);
    return absolute;
}

const char *read_text(const char *path)
{
    char *text = NULL;
    cr_assert(g_file_get_contents(scratch_path(path), &text, NULL, NULL), "cannot read %s", path);
    return keep_until_exit(text);
}

bool file_exists(const char *path)
{
    return g_file_test(scratch_path(path), G_FILE_TEST_EXISTS);
}
