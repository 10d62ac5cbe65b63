/* Lost wakeup at pool shutdown. The stop flag is atomic, so it is set without
 * the queue mutex. A worker reads stop == 0 while holding the mutex; the owner
 * then sets the flag and broadcasts before that worker is inside the wait.
 * The worker sleeps for good and the owner hangs in join. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { WORKERS = 3, JOBS = 12, ROUNDS = 20000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static pthread_cond_t all_done = PTHREAD_COND_INITIALIZER;
static int queued, taken, finished;
static unsigned result[JOBS];
static atomic_int stop;

static _Noreturn void die(const char *why)
{
    fprintf(stderr, "%s\n", why);
    abort();
}

/* Stands in for real computation. */
static unsigned mix(unsigned x, int rounds)
{
    while (rounds-- > 0)
        x = (x ^ (x >> 15)) * 2654435761u + 1;
    return x;
}

static void *worker(void *arg)
{
    for (;;) {
        pthread_mutex_lock(&lock);
        while (taken == queued && !atomic_load(&stop))
            pthread_cond_wait(&has_work, &lock);
        int job = taken < queued ? taken++ : -1;
        pthread_mutex_unlock(&lock);
        if (job < 0)
            return arg;
        result[job] = mix((unsigned)job, ROUNDS);
        pthread_mutex_lock(&lock);
        if (++finished == JOBS)
            pthread_cond_signal(&all_done);
        pthread_mutex_unlock(&lock);
    }
}

static void request_stop(void)
{
#ifdef FIXED
    pthread_mutex_lock(&lock);
    atomic_store(&stop, 1);
    pthread_mutex_unlock(&lock);
#else
    atomic_store(&stop, 1);
#endif
    pthread_cond_broadcast(&has_work);
}

int main(void)
{
    pthread_t t[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        if (pthread_create(&t[i], NULL, worker, NULL))
            die("cannot start a thread");
    pthread_mutex_lock(&lock);
    queued = JOBS;
    pthread_cond_broadcast(&has_work);
    while (finished < JOBS)
        pthread_cond_wait(&all_done, &lock);
    pthread_mutex_unlock(&lock);
    for (int i = 0; i < JOBS; i++)
        if (result[i] != mix((unsigned)i, ROUNDS))
            die("wrong job result");
    request_stop();
    for (int i = 0; i < WORKERS; i++)
        pthread_join(t[i], NULL);
    return 0;
}
