/*
 * A wakeup names a fiber, not the work that it is for. That is enough while a fiber waits for one
 * thing at a time. But a finalizer can run inside the block hook and make a call of its own, and
 * then the outer work's wakeup resumes the inner wait. The variants differ in handle_wake.
 */
#include "worker_pool.h"

#include "../common/system.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

enum work_state { WORK_QUEUED, WORK_RUNNING, WORK_COMPLETE };

/* Lives on the stack of the fiber that waits for it. */
struct work {
    struct blocking_operation operation;
    struct fiber *fiber;
    enum work_state state;
    bool cancelled;
    STAILQ_ENTRY(work) queue_link;

    /* The fixed variant's accounts. */
    struct work *outer;          /* what the same fiber was already waiting for */
    const struct work *woken_in; /* the call that used this work's wakeup; NULL if uncredited */
    LIST_ENTRY(work) innermost_link;
};

struct worker_pool {
    struct scheduler *scheduler;
    enum variant variant;
    pthread_t *workers;
    size_t worker_count;

    pthread_mutex_t lock; /* guards what follows, and every work item */
    pthread_cond_t work_available;
    STAILQ_HEAD(, work) queue;
    LIST_HEAD(, work) innermost; /* one entry for each waiting fiber */
    struct worker_pool_statistics statistics;
    bool closed;
};

const struct fiber_error worker_pool_error_closed = {"the worker pool is closed"};

/* Returns NULL once the pool is closed and its queue is empty. */
static struct work *take_work(struct worker_pool *pool)
{
    while (STAILQ_EMPTY(&pool->queue) && !pool->closed)
        pthread_cond_wait(&pool->work_available, &pool->lock);
    struct work *work = STAILQ_FIRST(&pool->queue);
    if (work) {
        STAILQ_REMOVE_HEAD(&pool->queue, queue_link);
        pool->statistics.queue_length--;
    }
    return work;
}

static void *run_worker(void *argument)
{
    struct worker_pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    for (struct work *work; (work = take_work(pool));) {
        if (!work->cancelled) {
            work->state = WORK_RUNNING;
            pthread_mutex_unlock(&pool->lock);
            work->operation.run(work->operation.argument);
            pthread_mutex_lock(&pool->lock);
        }
        /* Under the lock, so that whoever sees complete work knows that its wakeup was sent. */
        work->state = WORK_COMPLETE;
        pool->statistics.completions++;
        fiber_scheduler_unblock(pool->scheduler, work->fiber);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static void cancel(struct worker_pool *pool, struct work *work)
{
    if (work->cancelled || work->state == WORK_COMPLETE)
        return;
    work->cancelled = true;
    pool->statistics.cancellations++;
    if (work->state == WORK_RUNNING && work->operation.interrupt)
        work->operation.interrupt(work->operation.argument);
}

static void push_innermost(struct worker_pool *pool, struct work *work)
{
    work->outer = LIST_FIRST(&pool->innermost);
    while (work->outer && work->outer->fiber != work->fiber)
        work->outer = LIST_NEXT(work->outer, innermost_link);
    if (work->outer)
        LIST_REMOVE(work->outer, innermost_link);
    LIST_INSERT_HEAD(&pool->innermost, work, innermost_link);
}

static void pop_innermost(struct worker_pool *pool, struct work *work)
{
    LIST_REMOVE(work, innermost_link);
    if (work->outer)
        LIST_INSERT_HEAD(&pool->innermost, work->outer, innermost_link);
}

/* Credits a wake to the innermost work that is complete and uncredited. With none, it is stale. */
static void credit_wake(struct work *waiting)
{
    for (struct work *work = waiting; work; work = work->outer) {
        if (work->state == WORK_COMPLETE && !work->woken_in) {
            work->woken_in = waiting;
            return;
        }
    }
}

/* Keeps the fiber's pending wakeups at least as many as its complete, uncredited work. */
static void return_borrowed_wakeups(const struct worker_pool *pool, const struct work *leaving)
{
    for (struct work *work = leaving->outer; work; work = work->outer) {
        if (work->woken_in == leaving) {
            work->woken_in = NULL;
            fiber_scheduler_unblock(pool->scheduler, work->fiber);
        }
    }
}

/* Returns whether the wait for WORK is over. */
static bool handle_wake(struct worker_pool *pool, struct work *work)
{
    switch (pool->variant) {
    case VARIANT_BUGGY:
        /* Takes an early wake for a request to stop. */
        cancel(pool, work);
        break;
    case VARIANT_HALF_FIXED:
        /* Skips nothing, but still spends a wakeup that an outer call needs. */
        break;
    case VARIANT_FIXED:
        credit_wake(work);
        break;
    }
    return work->state == WORK_COMPLETE;
}

static void block_fiber(void *scheduler)
{
    fiber_scheduler_block(scheduler, NO_TIMEOUT);
}

/* Waits even after an error, because a worker may still hold WORK. Returns the first error. */
static const struct fiber_error *await_completion(struct worker_pool *pool, struct work *work)
{
    const struct fiber_error *first_error = NULL;
    for (;;) {
        pthread_mutex_unlock(&pool->lock);
        const struct fiber_error *error = fiber_protect(block_fiber, pool->scheduler);
        pthread_mutex_lock(&pool->lock);
        if (error) {
            first_error = first_error ? first_error : error;
            cancel(pool, work);
        } else if (handle_wake(pool, work)) {
            return first_error;
        }
    }
}

static const struct fiber_error *submit_and_wait(struct worker_pool *pool, struct work *work)
{
    STAILQ_INSERT_TAIL(&pool->queue, work, queue_link);
    pool->statistics.calls++;
    pool->statistics.queue_length++;
    pthread_cond_signal(&pool->work_available);
    if (pool->variant != VARIANT_FIXED)
        return await_completion(pool, work);

    push_innermost(pool, work);
    const struct fiber_error *error = await_completion(pool, work);
    return_borrowed_wakeups(pool, work);
    pop_innermost(pool, work);
    return error;
}

void worker_pool_call(struct worker_pool *pool, struct blocking_operation operation)
{
    struct work work = {.operation = operation, .fiber = fiber_current()};
    if (!work.fiber || !fiber_owner(work.fiber))
        fiber_throw(&fiber_error_no_fiber);

    pthread_mutex_lock(&pool->lock);
    const struct fiber_error *error =
        pool->closed ? &worker_pool_error_closed : submit_and_wait(pool, &work);
    pthread_mutex_unlock(&pool->lock);
    if (error)
        fiber_throw(error);
}

struct worker_pool *worker_pool_create(struct scheduler *scheduler, size_t worker_count,
                                       enum variant variant)
{
    struct worker_pool *pool = allocate(1, sizeof *pool);
    pool->scheduler = scheduler;
    pool->variant = variant;
    pool->workers = allocate(worker_count, sizeof *pool->workers);
    pool->worker_count = worker_count;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->work_available, NULL);
    STAILQ_INIT(&pool->queue);
    LIST_INIT(&pool->innermost);
    for (size_t index = 0; index < worker_count; index++) {
        errno = pthread_create(&pool->workers[index], NULL, run_worker, pool);
        if (errno != 0)
            die("cannot start a worker");
    }
    return pool;
}

void worker_pool_close(struct worker_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->closed = true;
    pthread_cond_broadcast(&pool->work_available);
    pthread_mutex_unlock(&pool->lock);
    while (pool->worker_count > 0)
        pthread_join(pool->workers[--pool->worker_count], NULL);
}

void worker_pool_destroy(struct worker_pool *pool)
{
    worker_pool_close(pool);
    pthread_cond_destroy(&pool->work_available);
    pthread_mutex_destroy(&pool->lock);
    free(pool->workers);
    free(pool);
}

struct worker_pool_statistics worker_pool_statistics(struct worker_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    const struct worker_pool_statistics statistics = pool->statistics;
    pthread_mutex_unlock(&pool->lock);
    return statistics;
}
