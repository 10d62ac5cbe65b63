/*
 * A columnar database's thread pool. One thread, the dispatcher, calls all of these, and takes
 * tasks alongside the workers. A dispatch returns when its tasks are done, so their context may
 * live on the dispatcher's stack.
 */
#ifndef TASK_RING_THREAD_POOL_H
#define TASK_RING_THREAD_POOL_H

#include "../common/options.h"
#include "ring.h"

struct thread_pool;

/* One fewer than there are processors. */
size_t thread_pool_default_workers(void);

/* VARIANT is buggy or fixed. With no workers, the dispatcher runs every task. */
struct thread_pool *thread_pool_create(size_t worker_count, enum variant variant);
void thread_pool_destroy(struct thread_pool *pool);

/* Splits the rows from 0 to ROWS into tasks of GRAIN rows; the last may be shorter. */
void thread_pool_dispatch(struct thread_pool *pool, task_function *run, void *context, size_t rows,
                          size_t grain);

/* Makes COUNT tasks. Each gets its number as START. */
void thread_pool_dispatch_n(struct thread_pool *pool, task_function *run, void *context,
                            size_t count);

#endif
