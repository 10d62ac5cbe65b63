#include "script_file.h"

#include "interpreter.h"

#include <string.h>

enum { KNOWN_FILES = 127, PATH_BYTES = 240 };

struct script_file *script_file_at(const char *path)
{
    static struct known_file {
        struct script_file file;
        char path[PATH_BYTES]; /* a copy, as its address may become another string's */
    } files[KNOWN_FILES];
    struct known_file *known = &files[(uintptr_t)path % KNOWN_FILES];
    if (path[0] && strcmp(known->path, path) == 0)
        return &known->file;
    const char *library = library_script(path);
    known->file =
        (struct script_file){interpreter_file_key(path), library ? (int)(library - path) : -1, 0};
    const size_t size = strlen(path) + 1;
    known->path[0] = '\0';
    if (size <= sizeof known->path)
        memcpy(known->path, path, size);
    return &known->file;
}
