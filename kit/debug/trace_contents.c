#include "trace_contents.h"

#include "base/message.h"
#include "finding/secrets.h"
#include "sites/sites.h"

enum {
    MOST_BYTES = 16 << 20,   /* that are searched in each file; settings and keys are far smaller */
    TEXT_SAMPLE_BYTES = 1024 /* a file with no zero byte among this many is text */
};

/* The documentation in libraries is full of examples of secrets. */
#define INSTALLED \
    "^/(usr/(lib|share)|lib|proc|sys|dev)/|/(lib/(python|ruby)[\\d.]*|gems|node_modules)/"
/* What every interpreter reads, and is no program. */
#define SYSTEM_DATA \
    "^/(etc|proc|sys|dev|usr/(lib|share)/(locale|zoneinfo|terminfo)|usr/lib/[^/]+/gconv)/"
#define SOURCE_NAME                                                                              \
    "\\.(py[cwx]?|rb|rake|erb|gemspec|[cm]?[jt]sx?|(ba|z|k)?sh|p[lm]|php|lua|tcl|awk|R|jl|exs?|" \
    "erl|scm|lisp|el|"                                                                           \
    "[ch](c|h|pp|xx)?|S|rs|go|zig|java|kts?|scala|groovy|clj|cs|swift|hs|ml|mk|cmake)$|/Makefile$"

static bool matches(const char *pattern, const char *path)
{
    return g_regex_match_simple(pattern, path, G_REGEX_RAW, 0);
}

/* Empty for what is no plain file, or no longer there. */
static GBytes *contents_of(const char *path)
{
    g_autoptr(GMappedFile) file =
        g_file_test(path, G_FILE_TEST_IS_REGULAR) ? g_mapped_file_new(path, false, NULL) : NULL;
    return file ? g_mapped_file_get_bytes(file) : g_bytes_new(NULL, 0);
}

static bool holds_secret(const secrets_t *secrets, const char *path)
{
    if (matches(INSTALLED, path))
        return false;
    g_autoptr(GBytes) contents = contents_of(path);
    gsize size = 0;
    const char *text = g_bytes_get_data(contents, &size);
    return size && secrets_are_in(secrets, text, MIN(size, MOST_BYTES));
}

static bool check_name(const secrets_t *secrets, const char *path, GError **error)
{
    return !secrets_are_in(secrets, path, strlen(path)) ||
           fail(error, "it would hold the path %s, part of which seems to be a secret", path);
}

static bool check_secrets(const struct finding *finding, const struct recording *recording,
                          GError **error)
{
    g_autoptr(secrets_t) secrets = secrets_new(true);
    FINDING_EACH (variable, variable, finding->environment)
        if (g_getenv(variable->name) && !variable->value)
            secrets_add(secrets, variable->name, g_getenv(variable->name));
    bool clean = check_name(secrets, recording->directory, error) &&
                 check_name(secrets, g_get_tmp_dir(), error);
    for (guint i = 0; clean && i < recording->modules->len; i++)
        clean =
            check_name(secrets, ((const struct module *)recording->modules->pdata[i])->path, error);
    for (guint i = 0; clean && i < recording->files->len; i++) {
        const char *path = recording->files->pdata[i];
        clean = check_name(secrets, path, error) &&
                (!holds_secret(secrets, path) ||
                 fail(error, "the run read %s, which seems to hold a secret", path));
    }
    return clean && (recording->unwatched->len == 0 ||
                     fail(error, "jostle could not see which files were read by %s",
                          (const char *)recording->unwatched->pdata[0]));
}

static bool is_source(const struct recording *recording, const char *path)
{
    if (matches(SYSTEM_DATA, path))
        return false;
    if (matches(SOURCE_NAME, path))
        return true;
    g_autoptr(GBytes) contents = contents_of(path);
    gsize size = 0;
    const char *text = g_bytes_get_data(contents, &size);
    if (size < 2 || memchr(text, '\0', MIN(size, TEXT_SAMPLE_BYTES)))
        return false;
    return memcmp(text, "#!", 2) == 0 ||
           g_ptr_array_find_with_equal_func(recording->interpreted, path, g_str_equal, NULL);
}

/* The user's own, if there is any. */
static const char *find_source(const struct recording *recording)
{
    const char *found = NULL;
    for (guint i = 0; i < recording->files->len && (!found || matches(INSTALLED, found)); i++)
        if (is_source(recording, recording->files->pdata[i]))
            found = recording->files->pdata[i];
    return found;
}

bool trace_check_contents(const struct finding *finding, const struct recording *recording,
                          enum trace_may_hold allowed, GError **error)
{
    g_autoptr(GError) problem = NULL;
    if (allowed < TRACE_ANYTHING && !check_secrets(finding, recording, &problem))
        return fail(error, "%s; give --with-secrets to keep the trace all the same",
                    problem->message);
    const char *source = allowed < TRACE_SOURCE ? find_source(recording) : NULL;
    return !source || fail(error,
                           "it would hold source code, such as all of %s; give --with-source if "
                           "that may be published",
                           source);
}
