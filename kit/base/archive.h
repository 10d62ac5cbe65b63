/* Gzipped tar files with all their members under one top folder, which names here leave out.
 * Reading takes any bytes. An error is the middle of a sentence. For one thread at a time. */
#ifndef JOSTLE_ARCHIVE_H
#define JOSTLE_ARCHIVE_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define ARCHIVE_MAX_BYTES (UINT64_C(8) << 30) /* of all members together, unpacked */
enum { ARCHIVE_MAX_MEMBERS = 20000, ARCHIVE_MAX_DEPTH = 4 };

struct archive_library {
    /* Writes the files in `folder` that `names` lists, with no owner or time. */
    bool (*pack)(int fd, const char *top, const char *folder, char *const *names, GError **error);

    /* Reads one member into memory, unless it exceeds `limit`. Without one, `*bytes` is NULL. */
    bool (*read)(int fd, const char *name, uint64_t limit, GBytes **bytes, GError **error);

    /* Unpacks into an empty folder of the caller's own. It makes only plain files and folders, and
     * only there, and stops before they would take more than `room` bytes. */
    bool (*unpack)(int fd, const char *folder, uint64_t room, GError **error);

    /* Reads all of it, and checks it against its checksum, which the others do not. */
    bool (*verify)(int fd, GError **error);
};

/* Loads libarchive, which is slow, on the first call. NULL if the installation is damaged. */
const struct archive_library *archive_library(GError **error);

#endif
