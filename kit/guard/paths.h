/* Paths as text, without libc. Each buffer holds PATH_MAX bytes. */
#ifndef JOSTLE_GUARD_PATHS_H
#define JOSTLE_GUARD_PATHS_H

#include "protocol/arch/kernel.h"

#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>

/* Each returns false, and leaves the text as it was, if there is no room. */
bool path_add(char *path, const char *more);
bool path_set(char *path, const char *text);
bool path_join(char *path, const char *folder, const char *name);
void path_add_number(char *path, uint64_t number);

/* What follows `folder` in `path`, which is empty or starts with a slash; or NULL. */
const char *path_within(const char *path, const char *folder);

/* Where the last name starts. */
size_t path_name_offset(const char *path);

/* Both return a negative errno value on failure. */
long path_read_link(long folder, const char *path, char *text);
long path_of_descriptor(long fd, char *path); /* or of the working folder, for AT_FDCWD */

static inline long path_status(const char *path, struct stat *status)
{
    return KERNEL(SYS_newfstatat, AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}

static inline bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

#endif
