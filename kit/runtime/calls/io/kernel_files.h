/* The kernel's files that show the time or the processors, as the target should see them. For the
 * thread that has the turn. */
#ifndef JOSTLE_KERNEL_FILES_H
#define JOSTLE_KERNEL_FILES_H

/* `fd` has just been opened for reading as `path`. If it is such a file, it becomes an edited
 * copy. */
void kernel_file_opened(const char *path, int fd, long flags);

/* `fd` is about to be read from its start again. */
void kernel_file_rewound(int fd);

#endif
