/* libc's own locks, shared between processes. */
#include "stage.h"

#include <errno.h>

/* Bit 0 makes a mutex robust and bit 1 makes it inherit priority; see set_up_mutexes. */
static const struct word mutexes[] = {WORD("plain", 0), WORD("robust", 1), WORD("inheriting", 2),
                                      WORD("robust-inheriting", 3)};
static const struct word reaches[] = {WORD("one", 0), WORD("all", 1)};

static long lock(const int32_t *a)
{
    pthread_mutex_t *mutex = &stage->mutexes[a[0]];
    const struct timespec *limit = absolute_time(CLOCK_REALTIME, a[1]);
    const int error = limit ? pthread_mutex_timedlock(mutex, limit) : pthread_mutex_lock(mutex);
    if (error == EOWNERDEAD)
        pthread_mutex_consistent(mutex);
    return from_error(error);
}

static long try_lock(const int32_t *a)
{
    return from_error(pthread_mutex_trylock(&stage->mutexes[a[0]]));
}

static long unlock(const int32_t *a)
{
    return from_error(pthread_mutex_unlock(&stage->mutexes[a[0]]));
}

static void unlock_condition_mutex(void *unused)
{
    (void)unused;
    pthread_mutex_unlock(&stage->condition_mutex);
}

static long wait_for_condition(const int32_t *a)
{
    const struct timespec *limit = absolute_time(CLOCK_REALTIME, a[0]);
    int error;
    pthread_mutex_lock(&stage->condition_mutex);
    pthread_cleanup_push(unlock_condition_mutex, NULL);
    error = limit ? pthread_cond_timedwait(&stage->condition, &stage->condition_mutex, limit)
                  : pthread_cond_wait(&stage->condition, &stage->condition_mutex);
    pthread_cleanup_pop(1);
    return from_error(error);
}

static long signal_condition(const int32_t *a)
{
    return from_error((a[0] ? pthread_cond_broadcast : pthread_cond_signal)(&stage->condition));
}

static long wait_for_semaphore(const int32_t *a)
{
    const struct timespec *limit = absolute_time(CLOCK_REALTIME, a[0]);
    return limit ? sem_timedwait(&stage->semaphore, limit) : sem_wait(&stage->semaphore);
}

static long post_semaphore(const int32_t *a)
{
    (void)a;
    return sem_post(&stage->semaphore);
}

/* Takes the lock in the given way, or gives it up if the actor has it. */
static long toggle_rwlock(const int32_t *a)
{
    static __thread bool held;
    pthread_rwlock_t *rwlock = &stage->rwlock;
    held = !held;
    if (!held)
        return from_error(pthread_rwlock_unlock(rwlock));
    return from_error(a[0] ? pthread_rwlock_rdlock(rwlock) : pthread_rwlock_wrlock(rwlock));
}

static long wait_at_barrier(const int32_t *a)
{
    (void)a;
    return pthread_barrier_wait(&stage->barrier) != 0;
}

#define TIMEOUT DOMAIN(timeout_words)

const struct call pthread_calls[] = {
    {"mutex-lock", lock, 20, WAITS_ALONE, TOPIC_MUTEX, {DOMAIN(mutexes), TIMEOUT}},
    {"mutex-trylock", try_lock, 4, NEVER_WAITS, TOPIC_MUTEX, {DOMAIN(mutexes)}},
    {"mutex-unlock", unlock, 24, NEVER_WAITS, TOPIC_MUTEX, {DOMAIN(mutexes)}},
    {"rwlock-toggle", toggle_rwlock, 12, WAITS_ALONE, TOPIC_MUTEX, {DOMAIN(reaches)}},
    {"cond-wait", wait_for_condition, 12, WAITS_ALONE, TOPIC_CONDITION, {TIMEOUT}},
    {"cond-signal", signal_condition, 14, NEVER_WAITS, TOPIC_CONDITION, {DOMAIN(reaches)}},
    {"sem-wait", wait_for_semaphore, 14, WAITS_ALONE, TOPIC_CONDITION, {TIMEOUT}},
    {"sem-post", post_semaphore, 12, NEVER_WAITS, TOPIC_CONDITION, {{0}}},
    {"barrier", wait_at_barrier, 4, WAITS_ALONE, TOPIC_CONDITION, {{0}}},
    {0},
};
