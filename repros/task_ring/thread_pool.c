#include "thread_pool.h"

#include "../common/system.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

enum { SPINS_PER_YIELD = 1024 };

struct thread_pool {
    struct ring ring;
    enum variant variant;
    sem_t work_ready;
    atomic_bool stopping;
    pthread_t *workers;
    size_t worker_count;
};

static void take_tasks_buggy(struct ring *ring)
{
    for (;;) {
        const uint32_t ticket = ring_draw_ticket(ring);
        if (!ring_ticket_is_valid(ring, ticket))
            return;
        ring_run(ring, ticket);
    }
}

static void take_tasks_fixed(struct ring *ring)
{
    for (;;) {
        uint64_t ticket = ring_next_ticket(ring);
        if (!ring_claim(ring, &ticket))
            return;
        ring_run(ring, ticket);
    }
}

static void take_tasks(struct thread_pool *pool)
{
    if (pool->variant == VARIANT_FIXED)
        take_tasks_fixed(&pool->ring);
    else
        take_tasks_buggy(&pool->ring);
}

static void *run_worker(void *argument)
{
    struct thread_pool *pool = argument;
    for (;;) {
        if (TEMP_FAILURE_RETRY(sem_wait(&pool->work_ready)) != 0)
            die("cannot wait for work");
        if (atomic_load_explicit(&pool->stopping, memory_order_acquire))
            return NULL;
        take_tasks(pool);
    }
}

static void publish(struct thread_pool *pool, uint32_t count)
{
    if (pool->variant == VARIANT_FIXED) {
        ring_publish_window(&pool->ring, count);
    } else {
        /* The bug: a late worker can finish tasks before `pending` is stored. */
        ring_reset_tickets(&pool->ring, count);
        ring_set_pending(&pool->ring, count);
    }
}

static void wake_workers(struct thread_pool *pool)
{
    for (size_t index = 0; index < pool->worker_count; index++)
        sem_post(&pool->work_ready);
}

/* Waits for the tasks, not for the workers: a surplus post wakes one after its dispatch is over. */
static void await_tasks(struct ring *ring)
{
    for (unsigned spins = 1; !ring_is_finished(ring); spins++) {
        __builtin_ia32_pause();
        if (spins % SPINS_PER_YIELD == 0)
            sched_yield();
    }
}

void thread_pool_dispatch(struct thread_pool *pool, task_function *run, void *context, size_t rows,
                          size_t grain)
{
    for (size_t start = 0; start < rows;) {
        const uint64_t first = pool->variant == VARIANT_FIXED ? ring_window_start(&pool->ring) : 0;
        uint32_t count = 0;
        for (; count < RING_SIZE && start < rows; count++) {
            const size_t end = rows - start > grain ? start + grain : rows;
            *ring_slot(&pool->ring, first + count) = (struct task){run, context, start, end};
            start = end;
        }
        publish(pool, count);
        wake_workers(pool);
        take_tasks(pool);
        await_tasks(&pool->ring);
    }
}

void thread_pool_dispatch_n(struct thread_pool *pool, task_function *run, void *context,
                            size_t count)
{
    thread_pool_dispatch(pool, run, context, count, 1);
}

size_t thread_pool_default_workers(void)
{
    return (size_t)sysconf(_SC_NPROCESSORS_ONLN) - 1;
}

struct thread_pool *thread_pool_create(size_t worker_count, enum variant variant)
{
    struct thread_pool *pool = allocate(1, sizeof *pool);
    pool->variant = variant;
    pool->workers = allocate(worker_count, sizeof *pool->workers);
    pool->worker_count = worker_count;
    sem_init(&pool->work_ready, 0, 0);
    for (size_t index = 0; index < worker_count; index++) {
        errno = pthread_create(&pool->workers[index], NULL, run_worker, pool);
        if (errno != 0)
            die("cannot start a worker");
    }
    return pool;
}

void thread_pool_destroy(struct thread_pool *pool)
{
    atomic_store_explicit(&pool->stopping, true, memory_order_release);
    wake_workers(pool);
    for (size_t index = 0; index < pool->worker_count; index++)
        pthread_join(pool->workers[index], NULL);
    sem_destroy(&pool->work_ready);
    free(pool->workers);
    free(pool);
}
