/* Races that corrupt memory. Usage: memory_bugs SCENARIO [fixed] */
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

struct job {
    long padding[4]; /* free() overwrites the start of a block by itself */
    long amount;
};

static bool fixed;
static atomic_bool taken;
static struct job *job;
static long total;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;

static void *use_job(void *unused)
{
    const long amount = fixed ? job->amount : 0;
    atomic_store(&taken, true);
    total = fixed ? amount : job->amount;
    return unused;
}

static int use_after_free(void)
{
    pthread_t thread;
    job = calloc(1, sizeof *job);
    job->amount = 7;
    pthread_create(&thread, NULL, use_job, NULL);
    while (!atomic_load(&taken))
        sched_yield();
    free(job);
    pthread_join(thread, NULL);
    return total != 7;
}

static void *add(void *unused)
{
    pthread_barrier_wait(&barrier);
    if (fixed)
        pthread_mutex_lock(&lock);
    total++;
    if (fixed)
        pthread_mutex_unlock(&lock);
    if (pthread_barrier_wait(&barrier) != 0 && fixed)
        total++; /* ordered by the barrier alone */
    return unused;
}

static int data_race(void)
{
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&thread, NULL, add, NULL);
    add(NULL);
    pthread_join(thread, NULL);
    return 0;
}

int main(int argc, char **argv)
{
    fixed = argc > 2;
    if (strcmp(argv[1], "overflow") == 0) {
        volatile int number = fixed ? 0 : INT_MAX;
        number = number + argc;
        return 0;
    }
    return strcmp(argv[1], "use-after-free") == 0 ? use_after_free() : data_race();
}
