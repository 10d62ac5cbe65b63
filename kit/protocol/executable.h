/* Whether the library can take control of a program. Built into the command and the runtime. */
#ifndef JOSTLE_EXECUTABLE_H
#define JOSTLE_EXECUTABLE_H

enum executable_kind {
    EXECUTABLE_CONTROLLABLE, /* or unreadable or malformed, which exec will report */
    EXECUTABLE_STATIC,
    EXECUTABLE_SETUID,
    EXECUTABLE_GO,
    EXECUTABLE_OTHER_LIBC,
    EXECUTABLE_FOREIGN /* not x86-64 */
};

/* Follows "#!" lines. `path` is relative to `directory`, as for openat. */
enum executable_kind executable_inspect(int directory, const char *path);

#endif
