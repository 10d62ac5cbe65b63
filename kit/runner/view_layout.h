/* Decides which parts make up an isolated view of this machine's file system.
 *
 * With the privilege to mount, each writable mount gets an overlay. In a user namespace the kernel
 * refuses to overlay a folder with mounts beneath it, and to copy up what another user owns. So the
 * root is read-only, and each topmost folder that the user can write gets its own overlay: those
 * near the root, and those on the way to a mount, the home folder or a path that runs will use. */
#ifndef JOSTLE_VIEW_LAYOUT_H
#define JOSTLE_VIEW_LAYOUT_H

#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

enum part_kind {
    PART_REAL,      /* the real thing, with all mounts beneath it */
    PART_DEVICES,   /* the same, but no name in it can be added, removed or changed */
    PART_READ_ONLY, /* the same, all unwritable */
    PART_OVERLAY,   /* a folder, copied on write */
    PART_EMPTY,     /* a folder that cannot be overlaid; each of its entries is a later part */
    PART_COPY,      /* a small file, copied for each view */
    PART_SYMLINK
};

struct view_part {
    enum part_kind kind;
    char *path;
    struct stat status;
    unsigned long mount_flags; /* nosuid, nodev and noexec, as the real mount has them */
    bool essential;            /* runs write here, so read-only is no substitute for an overlay */
};

/* A new array of struct view_part, each after those that it lies on, starting with "/". `written`
 * are absolute paths that runs will change; they need not exist yet. */
GArray *view_layout(bool privileged, const char *const *written);

#endif
