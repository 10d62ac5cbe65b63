/* Follows a path as the kernel would, but through the run's copies (copies.h) if it has any. Any
 * thread may call it, with a walker of its own. */
#ifndef JOSTLE_WALK_H
#define JOSTLE_WALK_H

#include "copies.h"

/* Where a path leads. */
struct destination {
    char path[PATH_MAX];   /* as the run knows it: absolute, with no links or dots */
    char actual[PATH_MAX]; /* what to give the kernel */
    const char *ending;    /* "", or the "/" or "/." with which the path ended */
    struct stat status;    /* if it exists */
    bool exists;
    bool is_own;     /* it lies in the job's folder; or would, if it were created */
    bool is_unnamed; /* a link in /proc leads to it, and it has no path: a pipe, a deleted file */
    int error;       /* why the kernel will not even come to its last name, or 0 */
};

struct walker {
    struct shared *memory;
    bool has_copies;
    long task; /* whom /proc/self means, or 0 for the caller */
    char rest[PATH_MAX];
    char link[PATH_MAX];
    char real[PATH_MAX];
    struct copier copier;
};

void walk(struct walker *walker, long folder, const char *path, bool follow,
          struct destination *destination);

enum walk_copying {
    WALK_COPIES_NOTHING,
    WALK_LEAVES_TRAIL,   /* puts stand-ins where the kernel could not follow a relative path */
    WALK_COPIES_FOLDERS, /* those above the destination, which gets a stand-in if it is real */
    WALK_COPIES_EMPTY,   /* and the destination, without its contents */
    WALK_COPIES_ALL
};

/* Goes to a destination again, and makes it the run's own. 0, or a negative errno value. */
long walk_and_copy(struct walker *walker, enum walk_copying copying,
                   struct destination *destination);

#endif
