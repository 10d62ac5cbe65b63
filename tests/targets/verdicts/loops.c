/* Loops that a late worker leads to. Some never end, and some are only long. */
#include "../cases.h"

#include <sched.h>
#include <stdatomic.h>

static atomic_bool done;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *finish(void *unused)
{
    done = true;
    return unused;
}

/* The worker's signal is lost if it comes first. */
static void lose_signal(void)
{
    start_thread(finish, NULL);
    done = false;
}

BROKEN_CASE(yields)
{
    lose_signal();
    while (!done)
        sched_yield();
}

BROKEN_CASE(spins)
{
    lose_signal();
    while (!done)
        continue;
}

static void *poll_under_lock(void *unused)
{
    for (bool seen = false; !seen; usleep(100)) {
        pthread_mutex_lock(&lock);
        seen = done;
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

BROKEN_CASE(two_poll)
{
    lose_signal();
    const pthread_t other = start_thread(poll_under_lock, NULL);
    poll_under_lock(NULL);
    join(other);
}

static void *leave_locked(void *unused)
{
    (void)pthread_mutex_trylock(&lock);
    return unused;
}

BROKEN_CASE(tries_lock)
{
    start_thread(leave_locked, NULL);
    while (pthread_mutex_trylock(&lock) != 0)
        continue;
}

/* Its state never repeats. */
BROKEN_CASE(counts_tries)
{
    static volatile uint64_t tries;
    lose_signal();
    for (; !done; tries++)
        sched_yield();
}

/* One of two loops, by the argument, so that one build has two livelocks. */
BROKEN_CASE(either)
{
    if (case_arguments[0])
        case_yields();
    else
        case_spins();
}

static bool worker_is_late(void)
{
    start_thread(finish, NULL);
    usleep(1000);
    return !done;
}

static long rounds(void)
{
    return case_arguments[0] ? atol(case_arguments[0]) : 0;
}

CASE(counts_in_a_register)
{
    for (long left = worker_is_late() ? rounds() : 0; left > 0; left--)
        sched_yield();
}

CASE(counts_between_locks)
{
    for (long left = worker_is_late() ? rounds() : 0; left > 0; left--) {
        pthread_mutex_lock(&lock);
        pthread_mutex_unlock(&lock);
    }
}

static __attribute__((noinline)) bool count_down(void)
{
    static __thread long *left;
    if (!left && (left = malloc(sizeof *left)))
        *left = rounds();
    const bool more = --*left > 0;
    __asm__ volatile("" : : : "memory");
    return more;
}

CASE(counts_on_the_heap)
{
    for (bool more = worker_is_late(); more; more = count_down()) {
        pthread_mutex_lock(&lock);
        pthread_mutex_unlock(&lock);
    }
}

static atomic_int whose;

static void *take_turns(void *side)
{
    for (long left = rounds(); left > 0; left--) {
        while (whose != (side != NULL))
            sched_yield();
        whose = side == NULL;
    }
    return NULL;
}

/* Each thread's state repeats while it waits, and so does memory. */
CASE(ping_pong)
{
    if (!worker_is_late())
        return;
    const pthread_t other = start_thread(take_turns, &whose);
    take_turns(NULL);
    join(other);
}

static void *scan(void *unused)
{
    for (int i = 0; i < 6000; i++)
        (void)access("/", F_OK);
    return unused;
}

CASE(delays_stay_short)
{
    const int64_t start = milliseconds(CLOCK_MONOTONIC);
    const pthread_t scanner = start_thread(scan, NULL), other = start_thread(finish, NULL);
    scan(NULL);
    join(scanner);
    join(other);
    CHECK(milliseconds(CLOCK_MONOTONIC) - start < 150);
}
