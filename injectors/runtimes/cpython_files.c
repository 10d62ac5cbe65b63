/* What the name of a script's file says of its code. A script enters another file at most calls and
 * returns, so the answers are kept. */
#include "cpython.h"
#include "mentions.h"
#include "test_driver.h"

#include <string.h>

enum { KNOWN_FILES = 127, LONGEST_KNOWN_PATH = 215, NO_LIBRARY = -1 };

struct known_file {
    uint64_t key;
    int library; /* an offset in the path */
    bool is_machinery;
    bool takes_locks;
    char path[LONGEST_KNOWN_PATH + 1]; /* a copy, as a string's address may become another's */
};

static bool is_named(const char *name, const char *names)
{
    return name && word_is_among((struct word){name, strlen(name)}, names);
}

static void learn(struct known_file *file, const char *path)
{
    const char *library = library_script(path);
    file->key = interpreter_file_key(path);
    file->library = library ? (int)(library - path) : NO_LIBRARY;
    file->takes_locks = is_named(library, " threading.py queue.py ");
    file->is_machinery =
        file->takes_locks || (library && library[0] == '<') ||
        is_named(library, " weakref.py _weakrefset.py contextlib.py "
                          "concurrent/futures/_base.py concurrent/futures/thread.py ");
    const size_t length = strlen(path);
    memcpy(file->path, length <= LONGEST_KNOWN_PATH ? path : "",
           length <= LONGEST_KNOWN_PATH ? length + 1 : 1);
}

void python_describe_file(struct python_code *code, const char *path)
{
    static struct known_file files[KNOWN_FILES];
    struct known_file *file = &files[(uintptr_t)path % KNOWN_FILES];
    if (!path[0] || strcmp(file->path, path) != 0)
        learn(file, path);
    code->path = path;
    code->library = file->library == NO_LIBRARY ? NULL : path + file->library;
    code->file_key = file->key;
    code->is_spared = driver_spares(code->library);
    code->is_machinery = file->is_machinery;
    code->takes_locks = file->takes_locks;
}
