/*
 * Threads that run blocking operations for fibers, after the WorkerPool of the io-event gem.
 *
 * A pool serves one scheduler, which must outlive it. Only that scheduler's thread may call these,
 * except for worker_pool_statistics.
 */
#ifndef FIBER_POOL_WORKER_POOL_H
#define FIBER_POOL_WORKER_POOL_H

#include "../common/options.h"
#include "runtime/scheduler.h"

#include <stddef.h>

struct worker_pool;

struct blocking_operation {
    void (*run)(void *argument);
    /* Optional. Asks `run` to return soon. It is called under the pool's lock, at most once. */
    void (*interrupt)(void *argument);
    void *argument;
};

struct worker_pool_statistics {
    size_t calls;
    size_t completions; /* cancelled work completes too */
    size_t cancellations;
    size_t queue_length;
};

extern const struct fiber_error worker_pool_error_closed;

struct worker_pool *worker_pool_create(struct scheduler *scheduler, size_t worker_count,
                                       enum variant variant);

/*
 * Runs OPERATION on a worker and blocks the calling fiber, which the scheduler must have started,
 * until it is done. An error raised into the fiber cancels the operation, and is thrown once the
 * worker has let go of it.
 */
void worker_pool_call(struct worker_pool *pool, struct blocking_operation operation);

/* Finishes the queued work and ends the workers. Later calls throw worker_pool_error_closed. */
void worker_pool_close(struct worker_pool *pool);

/* Closes and frees a pool in which no fiber waits. */
void worker_pool_destroy(struct worker_pool *pool);

struct worker_pool_statistics worker_pool_statistics(struct worker_pool *pool);

#endif
