/* How the runtime can take control of a program. Built into the command and the runtime; any thread
 * may call these. */
#ifndef JOSTLE_EXECUTABLE_H
#define JOSTLE_EXECUTABLE_H

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>

/* The starter is executed in the place of a program that must be entered, whose path is in this
 * variable. See kit/runtime/entry/entry.h. */
#define STARTER_PROGRAM "lib/jostle/enter"
#define PROGRAM_VARIABLE "JOSTLE_RUN_PROGRAM"

enum executable_kind {
    EXECUTABLE_PRELOADED, /* or unreadable or malformed, which exec will report */
    EXECUTABLE_ENTERED,   /* glibc's loader has no part in it */
    /* The rest cannot be controlled. */
    EXECUTABLE_SETUID,
    EXECUTABLE_NAMELESS, /* it would have to be entered, but no path leads to it */
    EXECUTABLE_HIGH,     /* or it is linked above 2 GiB, where no site can be */
    EXECUTABLE_FOREIGN   /* not x86-64 */
};

static inline bool executable_is_controllable(enum executable_kind kind)
{
    return kind <= EXECUTABLE_ENTERED;
}

/* Follows "#!" lines. `path` is relative to `directory`, as for openat. */
enum executable_kind executable_inspect(int directory, const char *path);

/* The first two are the kernel's limits. Linkers make about a dozen segments. */
enum { MAX_INTERPRETERS = 5, SCRIPT_LINE_BYTES = 256, MAX_ELF_SEGMENTS = 32 };

struct elf_file {
    Elf64_Ehdr header;
    size_t count;
    Elf64_Phdr segments[MAX_ELF_SEGMENTS];
};

/* False unless it is an x86-64 executable or library. */
bool elf_file_read(long fd, struct elf_file *file);

struct script_line {
    const char *interpreter;
    const char *option;           /* may be empty */
    char text[SCRIPT_LINE_BYTES]; /* which holds the two */
};

/* False unless the file may be executed and starts with "#!". */
bool script_line_read(const char *path, struct script_line *line);

#endif
