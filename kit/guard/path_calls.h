/* Which arguments of each system call name files, and what it does to them. It is apart from the
 * runtime's table of calls because the keeper reads it too. Any thread may. */
#ifndef JOSTLE_PATH_CALLS_H
#define JOSTLE_PATH_CALLS_H

#include <stdbool.h>
#include <stdint.h>

/* A row names an argument as ARG(0) to ARG(5), which leaves 0 to mean that there is none. */
typedef uint8_t argument;
#define ARG(index) ((index) + 1)

/* The value of an argument that a row names, or `otherwise` if it names none. */
static inline long argument_value(const long args[6], argument which, long otherwise)
{
    return which ? args[which - 1] : otherwise;
}

/* What a call does to a path. From PATH_OPENS on, it may be a change. */
enum path_use {
    PATH_UNUSED,
    PATH_LOOKS,
    PATH_RUNS,
    PATH_ENTERS,      /* makes it the working folder, or watches it */
    PATH_LISTS,       /* reads a folder's entries */
    PATH_OPENS,       /* reads, writes or creates, as the open flags say */
    PATH_WRITES,      /* changes the contents of an existing file */
    PATH_LOCKS,       /* with flock */
    PATH_SETS_STATUS, /* mode, owner, times or attributes */
    PATH_GETS_NAME,   /* the file gets a further name */
    PATH_CREATES,     /* a new name for a new file */
    PATH_ADDS,        /* a new name for an existing file */
    PATH_REPLACES,    /* the same, whether or not the name is taken */
    PATH_REMOVES,
    PATH_ESCAPES /* changes files, or what paths mean, in a way that cannot be followed */
};

/* With no `folder` the path starts at the working folder. With no `path`, or an empty one, the call
 * acts on the descriptor in `folder` itself. */
struct path_argument {
    uint8_t use;
    argument folder;
    argument path;
    bool stops_at_link; /* a symbolic link at its end is not followed, unless a flag says so */
};

/* What else a call points to. */
enum call_data {
    DATA_NONE,
    DATA_STAT,      /* a struct stat to fill */
    DATA_STATX,     /* a struct statx to fill */
    DATA_STATFS,    /* a struct statfs to fill */
    DATA_LINK_TEXT, /* a buffer to fill, followed by its size */
    DATA_ENTRIES,   /* the same, for struct dirent64 */
    DATA_TEXT,      /* a string */
    DATA_TIMES,     /* two times of two words each, or NULL */
    DATA_OTHER
};

enum { MAX_PATH_ARGUMENTS = 2 };

struct path_call {
    struct path_argument paths[MAX_PATH_ARGUMENTS];
    argument flags; /* O_ flags for PATH_OPENS, LOCK_ for PATH_LOCKS, and otherwise AT_ */
    uint8_t data_kind;
    argument data;
};

/* The table knows every call below this, as of Linux 6.17. */
enum { KNOWN_CALLS = 470 };

/* Never NULL: a call that names no file gets an empty row. */
const struct path_call *path_call(long number);

/* For a call with PATH_OPENS: its O_ flags, and whether such flags leave the file as it is. */
long path_call_open_flags(long number, const long args[6]);
bool open_only_reads(long flags);

/* Whether the call, with these arguments, could change a file or lock it. */
bool path_call_may_change(long number, const long args[6]);

/* Whether it follows a symbolic link at the end of one of its paths. */
bool path_call_follows(long number, const struct path_argument *path, const long args[6]);

#endif
