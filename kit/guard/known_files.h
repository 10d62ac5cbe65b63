/* What the guard remembers about files, by device and inode, for all of a run's processes. Any of
 * their threads, and the keeper, may call it. */
#ifndef JOSTLE_KNOWN_FILES_H
#define JOSTLE_KNOWN_FILES_H

#include "protocol/shared.h"

#include <sys/stat.h>

enum file_fact {
    /* These hold until the run's files are thrown away. */
    FILE_IS_COPY,
    FILE_WAS_COPIED, /* kept only for one with several names */
    FILE_IS_IN_USE,  /* the run may have the real one open or mapped */
    /* And these for all later runs. */
    FILE_IS_COPIED_EARLY,
    FILE_IS_ALLOWED /* a FIFO or device that runs may write to */
};

/* NULL if that is not known of the file. */
struct known_file *known_file(struct shared *memory, enum file_fact fact, const struct stat *file);

/* The same, but adds it if need be. NULL if there is no room. */
struct known_file *known_file_add(struct shared *memory, enum file_fact fact,
                                  const struct stat *file);

#endif
