/* The kernel's files that show the time, the processors or a task, as the target should see them.
 * For the thread that has the turn. */
#ifndef JOSTLE_KERNEL_FILES_H
#define JOSTLE_KERNEL_FILES_H

#include "descriptor.h"

/* `fd` has just been opened for reading as `path`. If it is such a file, it becomes an edited
 * copy. */
void kernel_file_opened(const char *path, int fd, long flags);

/* If the file is such a copy, and the kernel would make its text anew, so does this. For just
 * before a read, with the offset of its descriptor or from the start. */
void kernel_file_refresh(const struct descriptor *file);
void kernel_file_reading(const struct descriptor *file);

#endif
