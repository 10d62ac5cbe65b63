/* Bugs that need several things at once: deep SHAPE [fixed]. */
#include <immintrin.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { THREADS = 3, NOISE = 20, JOBS = 30, ROUNDS = 200 };

static bool fixed;
static pthread_t threads[THREADS];

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void start(long index, void *(*routine)(void *))
{
    require(pthread_create(&threads[index], NULL, routine, (void *)index) == 0);
}

static void join(int count)
{
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

/* epoch: a record is retired with the epoch in which its writer began, which may be one behind.
 * That takes five orderings, among counters that conflict all the time and never matter. */
static atomic_uint epoch = 1, pinned[THREADS], retired_in, statistics;
static atomic_bool replaced, freed;

static void count(void)
{
    for (int i = 0; i < NOISE; i++)
        statistics++;
}

static unsigned pin(long me)
{
    unsigned seen;
    do
        pinned[me] = seen = epoch;
    while (seen != epoch);
    return seen;
}

static void *read_record(void *me)
{
    for (int i = 0; i < 3; i++) {
        count();
        pin((long)me);
        require(replaced || !freed);
        pinned[(long)me] = 0;
    }
    return NULL;
}

static void *replace_record(void *me)
{
    count();
    const unsigned began = pin((long)me);
    replaced = true;
    retired_in = fixed ? epoch : began;
    pinned[(long)me] = 0;
    return NULL;
}

static void collect(void)
{
    const unsigned now = epoch;
    for (int i = 0; i < THREADS; i++) {
        const unsigned at = pinned[i];
        if (at && at != now)
            return;
    }
    epoch = now + 1;
    const unsigned tag = retired_in;
    if (tag && tag + 1 <= now)
        freed = true;
}

static void run_epochs(void)
{
    for (long i = 0; i < THREADS; i++)
        start(i, i == THREADS - 1 ? replace_record : read_record);
    for (int i = 0; i < 2; i++) {
        count();
        collect();
    }
    join(THREADS);
}

/* window: a failed fsync withdraws the current job, while the worker has let go of the lock for the
 * last of many. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static volatile int job;
static volatile bool broken, quit;

static void *work(void *unused)
{
    pthread_mutex_lock(&lock);
    while (!quit) {
        if (job == JOBS) {
            pthread_mutex_unlock(&lock);
            pthread_mutex_lock(&lock);
            require(fixed || job != 0);
        }
        job = 0;
        pthread_cond_broadcast(&changed);
        if (!quit)
            pthread_cond_wait(&changed, &lock);
    }
    pthread_mutex_unlock(&lock);
    return unused;
}

static void set_and_tell(volatile bool *flag)
{
    pthread_mutex_lock(&lock);
    *flag = true;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

static void *flush(void *unused)
{
    FILE *file = tmpfile();
    if (file && !quit && fsync(fileno(file)) != 0)
        set_and_tell(&broken);
    return unused;
}

static void run_jobs(void)
{
    start(0, work);
    start(1, flush);
    for (int i = 1; i <= JOBS; i++) {
        pthread_mutex_lock(&lock);
        job = i;
        pthread_cond_broadcast(&changed);
        while (job && !broken)
            pthread_cond_wait(&changed, &lock);
        job = 0;
        pthread_mutex_unlock(&lock);
    }
    set_and_tell(&quit);
    join(2);
}

/* last: a helper looks at a task after it has finished it, which matters only in the last round. */
static atomic_bool offered, done, gone;

static bool take_task(void)
{
    if (!offered || !atomic_exchange(&offered, false))
        return false;
    require(!gone);
    done = true;
    require(fixed || !gone);
    return true;
}

static void *help(void *unused)
{
    while (!quit)
        if (!take_task())
            _mm_pause();
    return unused;
}

static void run_rounds(void)
{
    for (long i = 0; i < THREADS; i++)
        start(i, help);
    for (int i = 0; i < ROUNDS; i++) {
        done = false;
        offered = true;
        while (!done)
            if (!take_task())
                _mm_pause();
    }
    gone = true;
    quit = true;
    join(THREADS);
}

int main(int argc, char **argv)
{
    require(argc > 1);
    fixed = argc > 2;
    if (strcmp(argv[1], "epoch") == 0)
        run_epochs();
    else if (strcmp(argv[1], "window") == 0)
        run_jobs();
    else
        run_rounds();
    return 0;
}
