/*
 * A file under $TMPDIR that a finalizer removes, like Ruby's Tempfile. Every file operation is
 * offloaded to a worker pool, so call these on a fiber. They throw when an operation fails.
 */
#ifndef FIBER_POOL_TEMPORARY_FILE_H
#define FIBER_POOL_TEMPORARY_FILE_H

#include "worker_pool.h"

struct temporary_file;

/* Creates a file that holds DATA. Its finalizer adds one to *REMOVALS if it really removes it. */
struct temporary_file *temporary_file_create(struct worker_pool *pool, const void *data,
                                             size_t size, size_t *removals);

/* Reads the first SIZE bytes. */
void temporary_file_read(struct temporary_file *file, void *buffer, size_t size);

/* Drops the last reference, which leaves FILE to its finalizer. */
void temporary_file_release(struct temporary_file *file);

#endif
