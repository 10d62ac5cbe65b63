#include "backtrace.h"

#include <string.h>

/* Library frames are shown only where the thread is, not where the application was called from. */
enum { INNERMOST_LIBRARY_FRAMES = 4 };

enum { MAX_SUSPENDED = 1024 };

static struct {
    size_t count; /* of the entries ever used */
    const void *keys[MAX_SUSPENDED];
    const void *threads[MAX_SUSPENDED];
    struct backtrace backtraces[MAX_SUSPENDED];
} suspended;

#define APPEND(backtrace, ...)                              \
    ((backtrace)->length +=                                 \
     jostle_format((backtrace)->text + (backtrace)->length, \
                   sizeof(backtrace)->text - (backtrace)->length, __VA_ARGS__))

static const char *after_last(const char *path, const char *part)
{
    const char *rest = NULL;
    for (const char *found; (found = strstr(rest ? rest : path, part));)
        rest = found + strlen(part);
    return rest;
}

const char *library_script(const char *path)
{
    if (path[0] == '<' || path[0] == '(') /* built in, or evaluated */
        return strcmp(path, "<string>") != 0 && strcmp(path, "<stdin>") != 0 ? path : NULL;
    static const char *const package_folders[] = {"/gems/", "-packages/", "/specifications/"};
    /* Each is followed by a version's folder. */
    static const char *const standard_folders[] = {"/lib/ruby/", "-gnu/ruby/", "/lib64/ruby/",
                                                   "/lib/python3.", "/lib64/python3."};
    const char *rest = NULL;
    for (size_t i = 0; i < sizeof package_folders / sizeof *package_folders; i++)
        if ((rest = after_last(path, package_folders[i])))
            return rest;
    for (size_t i = 0; i < sizeof standard_folders / sizeof *standard_folders; i++)
        if ((rest = after_last(path, standard_folders[i])) && (rest = strchr(rest, '/')))
            return rest + 1;
    return NULL;
}

void backtrace_start(struct backtrace *backtrace, const char *title)
{
    backtrace->frames = backtrace->in_library = 0;
    backtrace->left_library = false;
    backtrace->length = 0;
    APPEND(backtrace, "%s", title);
}

static unsigned shown_library_frames(const struct backtrace *backtrace)
{
    return backtrace->left_library ? 0 : INNERMOST_LIBRARY_FRAMES;
}

static void leave_library(struct backtrace *backtrace)
{
    const unsigned shown = shown_library_frames(backtrace);
    if (backtrace->in_library > shown)
        APPEND(backtrace, "\n[%u in libraries]", backtrace->in_library - shown);
    backtrace->in_library = 0;
    backtrace->left_library = true;
}

void backtrace_add(struct backtrace *backtrace, const char *path, int line, const char *name)
{
    const char *library = library_script(path);
    backtrace->frames++;
    if (!library)
        leave_library(backtrace);
    if (!library || ++backtrace->in_library <= shown_library_frames(backtrace))
        APPEND(backtrace, "\n%s:%d:in '%s'", library ? library : path, line, name);
}

void backtrace_note(struct backtrace *backtrace, enum jostle_note_kind kind)
{
    leave_library(backtrace);
    if (backtrace->frames)
        jostle_note(kind, backtrace->text, backtrace->length);
}

static size_t find_suspended(const void *key)
{
    size_t index = 0;
    while (index < suspended.count && suspended.keys[index] != key)
        index++;
    return index;
}

void suspended_remove(const void *key)
{
    const size_t index = find_suspended(key);
    if (index < suspended.count)
        suspended.keys[index] = NULL;
}

struct backtrace *suspended_add(const void *key)
{
    suspended_remove(key);
    const size_t index = find_suspended(NULL);
    if (index == MAX_SUSPENDED)
        return NULL;
    suspended.count += index == suspended.count;
    suspended.keys[index] = key;
    suspended.threads[index] = __builtin_thread_pointer();
    return &suspended.backtraces[index];
}

void suspended_note_all(void)
{
    for (size_t i = 0; i < suspended.count; i++)
        if (suspended.keys[i] && suspended.threads[i] == __builtin_thread_pointer())
            backtrace_note(&suspended.backtraces[i], JOSTLE_BACKTRACE);
}
