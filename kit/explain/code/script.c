#include "script.h"
#include "finding/schema.h"

#include <glob.h>

static bool is_compiled_for_jvm(const char *file)
{
    return g_regex_match_simple("^[^/<].*\\.(java|kt|scala|groovy)$", file, G_REGEX_RAW, 0);
}

/* The one file of that name under the usual roots of sources, or NULL. */
static char *find_under_roots(const char *directory, const char *file)
{
    /* The project's own come before its modules'. */
    static const char *const roots[] = {"{src/*/*,src,test}", "*/src/*/*", "*/*/src/*/*"};
    g_autoptr(GRegex) special = g_regex_new("[][*?{},\\\\]", G_REGEX_RAW, 0, NULL);
    g_autofree char *start = g_regex_replace(special, directory, -1, 0, "\\\\\\0", 0, NULL);
    g_autofree char *end = g_regex_replace(special, file, -1, 0, "\\\\\\0", 0, NULL);
    char *found = NULL;
    for (size_t i = 0, count = 0; start && end && count == 0 && i < G_N_ELEMENTS(roots); i++) {
        g_autofree char *pattern = g_strjoin("/", start, roots[i], end, NULL);
        glob_t matches = {0};
        count = glob(pattern, GLOB_BRACE, NULL, &matches) == 0 ? matches.gl_pathc : 0;
        found = count == 1 ? g_strdup(matches.gl_pathv[0]) : NULL;
        globfree(&matches);
    }
    return found;
}

char *script_source_path(const struct finding *finding, const char *file)
{
    const char *directory = finding->target->directory;
    g_autofree char *path = g_canonicalize_filename(file, directory);
    char *found = directory && !g_file_test(path, G_FILE_TEST_EXISTS) && is_compiled_for_jvm(file)
                      ? find_under_roots(directory, file)
                      : NULL;
    return found ? found : g_steal_pointer(&path);
}

uint32_t script_locate(struct finding *finding, const char *backtrace, bool own)
{
    g_autoptr(GRegex) pattern =
        g_regex_new("^(.+?):(\\d{1,9}):in '(.*)'$", G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(pattern, backtrace, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *file = g_match_info_fetch(match, 1);
        g_autofree char *line = g_match_info_fetch(match, 2);
        g_autofree char *path = script_source_path(finding, file);
        const bool exists = g_file_test(path, G_FILE_TEST_IS_REGULAR);
        if (own && !exists)
            continue;
        *FINDING_ADD(FINDING_ADD(finding->locations, location)->frames, frame) =
            (struct finding_frame){.function = g_match_info_fetch(match, 3),
                                   .file = g_strdup(exists ? path : file),
                                   .line = (uint32_t)g_ascii_strtoull(line, NULL, 10)};
        return finding->locations->len - 1;
    }
    return INDEX_NONE;
}

static void put_on_top(struct finding *finding, GArray *stack, const char *backtrace)
{
    const uint32_t location = script_locate(finding, backtrace, true);
    if (location != INDEX_NONE)
        g_array_prepend_val(stack, location);
}

void script_add_locations(struct finding *finding)
{
    FINDING_EACH (intervention, intervention, finding->schedule)
        if (intervention->backtrace)
            put_on_top(finding, intervention->stack, intervention->backtrace);
    FINDING_EACH (thread, thread, finding->threads) {
        if (thread->backtraces->len)
            put_on_top(finding, thread->stack, g_array_index(thread->backtraces, char *, 0));
        for (guint i = 1; i < thread->backtraces->len; i++)
            script_locate(finding, g_array_index(thread->backtraces, char *, i), true);
    }
}
