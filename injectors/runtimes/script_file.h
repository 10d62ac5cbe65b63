/* What the name of a script's file says of its code. A script enters another file at most calls and
 * returns, so the answers are kept. For the thread that has the turn. */
#ifndef JOSTLE_SCRIPT_FILE_H
#define JOSTLE_SCRIPT_FILE_H

#include <stddef.h>
#include <stdint.h>

struct script_file {
    uint64_t key;       /* see interpreter_file_key */
    int library_offset; /* of what library_script gives, in the path; negative for NULL */
    unsigned marks;     /* the adapter's own; 0 until it sets them */
};

/* It lasts until the next call. */
struct script_file *script_file_at(const char *path);

static inline const char *script_file_library(const struct script_file *file, const char *path)
{
    return file->library_offset < 0 ? NULL : path + file->library_offset;
}

#endif
