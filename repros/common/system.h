/* System calls with their retries. Any thread may call these. */
#ifndef REPROS_SYSTEM_H
#define REPROS_SYSTEM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define NANOSECONDS_PER_MILLISECOND INT64_C(1000000)
#define NANOSECONDS_PER_SECOND INT64_C(1000000000)

/* Reads until SIZE bytes or the end of the file. Returns the count, or -1 with errno set. */
ssize_t read_fully(int descriptor, void *buffer, size_t size);

/* Writes all SIZE bytes, or returns false with errno set. */
bool write_fully(int descriptor, const void *buffer, size_t size);

int64_t monotonic_nanoseconds(void);

/* Like fork, but dies on failure. */
pid_t start_child(void);

/* Returns CHILD's exit status as a shell would. */
int await_child(pid_t child);

/* Reports that WHAT failed for the reason in errno, and exits with status 1. */
_Noreturn void die(const char *what);

/* Zeroed memory that the caller frees. Dies when there is none. */
void *allocate(size_t count, size_t size);

#endif
