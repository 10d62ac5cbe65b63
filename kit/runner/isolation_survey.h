/* Decides which layers make up an isolated view of this machine's file system.
 *
 * With the privilege to mount, each writable mount gets an overlay. In a user namespace the kernel
 * refuses to overlay a folder with mounts beneath it, and to copy up what another user owns. So the
 * root is read-only, and each topmost folder that the user can write gets its own overlay: those
 * near the root, and those on the way to a mount, the home folder or a path that runs will use. */
#ifndef JOSTLE_ISOLATION_SURVEY_H
#define JOSTLE_ISOLATION_SURVEY_H

#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

enum layer_kind {
    LAYER_REAL,      /* the real thing, with all mounts beneath it */
    LAYER_READ_ONLY, /* the same, unwritable */
    LAYER_OVERLAY,   /* a folder, copied on write */
    LAYER_EMPTY,     /* a folder that cannot be overlaid; each of its entries is a later layer */
    LAYER_COPY,      /* a small file, copied for each view */
    LAYER_SYMLINK
};

struct layer {
    enum layer_kind kind;
    char *path;
    struct stat status;
    unsigned long mount_flags; /* nosuid, nodev and noexec, as the real mount has them */
    bool essential;            /* runs write here, so read-only is no substitute for an overlay */
};

/* A new array of struct layer, each after those that it lies on, starting with "/". `written` are
 * absolute paths that runs will change; they need not exist yet. */
GArray *isolation_survey(bool privileged, const char *const *written);

#endif
