/* The times of files, on the virtual clock. The files keep their real times; a table says when the
 * run changed each, and what stat returns is edited. For the thread that has the turn. */
#ifndef JOSTLE_FILE_TIMES_H
#define JOSTLE_FILE_TIMES_H

#include "descriptor.h"

void file_written(const struct descriptor *file);

void file_lost_name(uint64_t device, uint64_t inode);

/* A file has been read or mapped. */
void file_read(const struct descriptor *file);

/* `fd` is a new file that has no name. */
void file_made(long fd);

/* As file_written, by name. `folder` is a descriptor or AT_FDCWD. */
void file_written_at(long folder, const char *path);

/* A call has just done this to `path`. */
void file_path_used(enum path_use use, bool follows, long folder, const char *path);

#endif
