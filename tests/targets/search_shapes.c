/* Bugs of shapes that each need one strategy: search_shapes SHAPE [fixed]. */
#include <jostle.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { WRITERS = 200, RALLY = 12, LEAST_FAILING_SIZE = 4321 };

static bool fixed;
static pthread_mutex_t first_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t second_lock = PTHREAD_MUTEX_INITIALIZER;
static volatile int first, second;

static void require(bool condition)
{
    if (!condition)
        abort();
}

/* Runs `count` threads of `many`, then one of `last`. */
static void run_threads(void *(*many)(void *), int count, void *(*last)(void *))
{
    static pthread_t threads[WRITERS + 1];
    for (int i = 0; i <= count; i++)
        require(pthread_create(&threads[i], NULL, i < count ? many : last, NULL) == 0);
    for (int i = 0; i <= count; i++)
        pthread_join(threads[i], NULL);
}

/* crowd: the reader must come while every writer is between its two stores, or has not begun. */
static void *write_both(void *unused)
{
    if (fixed)
        second = 1;
    first = 1;
    second = 1;
    return unused;
}

static void *read_both(void *unused)
{
    require(!first || second);
    return unused;
}

/* rally: two threads must alternate at every step. Each step has code of its own. */
static atomic_int ball;

#define STROKE(side)                              \
    if (atomic_fetch_add(&ball, 1) % 2 != (side)) \
    return unused
#define SIX(statement) \
    statement;         \
    statement;         \
    statement;         \
    statement;         \
    statement;         \
    statement

static void *serve(void *unused)
{
    SIX(STROKE(0));
    SIX(STROKE(0));
    return unused;
}

static void *return_serve(void *unused)
{
    SIX(STROKE(1));
    SIX(STROKE(1));
    require(fixed || atomic_load(&ball) < 2 * RALLY);
    return unused;
}

/* backoff: correct, but endless under a scheduler that disturbs every retry. */
static void take_both(pthread_mutex_t *one, pthread_mutex_t *other)
{
    pthread_mutex_lock(one);
    while (pthread_mutex_trylock(other) != 0) {
        pthread_mutex_unlock(one);
        sched_yield();
        pthread_mutex_lock(one);
    }
    pthread_mutex_unlock(other);
    pthread_mutex_unlock(one);
}

static void *take_forwards(void *unused)
{
    take_both(&first_lock, &second_lock);
    return unused;
}

static void *take_backwards(void *unused)
{
    take_both(&second_lock, &first_lock);
    return unused;
}

/* poll: correct, and waits in a loop that neither yields nor looks like a spin. */
static void *count_until_set(void *unused)
{
    for (bool set = false; !set; second++) {
        pthread_mutex_lock(&first_lock);
        set = first;
        pthread_mutex_unlock(&first_lock);
    }
    return unused;
}

static void *set_flag(void *unused)
{
    pthread_mutex_lock(&first_lock);
    first = 1;
    pthread_mutex_unlock(&first_lock);
    return unused;
}

/* size: one choice among many matters, from a certain value on. */
static void choose_sizes(void)
{
    for (int i = 0; i < 20; i++) {
        const uint32_t size = JOSTLE_CHOICE(60000);
        require(fixed || i != 13 || size < LEAST_FAILING_SIZE);
    }
}

/* missed: the signal comes before the wait, which has no loop and so ends with a spurious wakeup.
 */
static pthread_cond_t ready = PTHREAD_COND_INITIALIZER;

static void *wait_once(void *unused)
{
    pthread_mutex_lock(&second_lock);
    pthread_cond_wait(&ready, &second_lock);
    pthread_mutex_unlock(&second_lock);
    return unused;
}

static void miss_signal(void)
{
    pthread_cond_signal(&ready);
    run_threads(set_flag, 1, wait_once);
}

int main(int argc, char **argv)
{
    require(argc > 1);
    fixed = argc > 2;
    if (strcmp(argv[1], "crowd") == 0)
        run_threads(write_both, WRITERS, read_both);
    else if (strcmp(argv[1], "rally") == 0)
        run_threads(serve, 1, return_serve);
    else if (strcmp(argv[1], "backoff") == 0)
        run_threads(take_forwards, 2, take_backwards);
    else if (strcmp(argv[1], "poll") == 0)
        run_threads(set_flag, 1, count_until_set);
    else if (strcmp(argv[1], "missed") == 0)
        miss_signal();
    else
        choose_sizes();
    return 0;
}
