/* Timeout racing a submit. The on-demand worker leaves after 3 idle seconds, but
 * it drops the lock to free its scratch memory before it reports itself gone.
 * A job submitted in that gap sees a live worker and only signals; the worker
 * exits, no new one is started, and the submitter waits for ever. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { JOBS = 5, IDLE_SECONDS = 3, ROUNDS = 20000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static pthread_cond_t job_done = PTHREAD_COND_INITIALIZER;
static int submitted, finished, worker_alive, closing, started;
static unsigned result[JOBS];
static pthread_t threads[JOBS];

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

static void *worker(void *scratch)
{
    pthread_mutex_lock(&lock);
    for (;;) {
        struct timespec deadline;
        int rc = 0;
        clock_gettime(CLOCK_REALTIME, &deadline);
        deadline.tv_sec += IDLE_SECONDS;
        while (finished == submitted && !closing && rc != ETIMEDOUT)
            rc = pthread_cond_timedwait(&has_work, &lock, &deadline);
        if (finished == submitted)
            break;
        int job = finished;
        pthread_mutex_unlock(&lock);
        *(unsigned *)scratch = mix((unsigned)job, ROUNDS);
        pthread_mutex_lock(&lock);
        result[finished++] = *(unsigned *)scratch;
        pthread_cond_signal(&job_done);
    }
#ifdef FIXED
    worker_alive = 0;
#endif
    pthread_mutex_unlock(&lock);
    free(scratch);
#ifndef FIXED
    pthread_mutex_lock(&lock);
    worker_alive = 0;
    pthread_mutex_unlock(&lock);
#endif
    return NULL;
}

static unsigned run_job(void)
{
    pthread_mutex_lock(&lock);
    int job = submitted++;
    if (worker_alive) {
        pthread_cond_signal(&has_work);
    } else {
        void *scratch = malloc(4096);
        worker_alive = 1;
        if (!scratch || pthread_create(&threads[started++], NULL, worker, scratch))
            die("cannot start a worker");
    }
    while (finished <= job)
        pthread_cond_wait(&job_done, &lock);
    pthread_mutex_unlock(&lock);
    return result[job];
}

int main(void)
{
    for (int i = 0; i < JOBS; i++)
        if (run_job() != mix((unsigned)i, ROUNDS))
            die("wrong job result");
    pthread_mutex_lock(&lock);
    closing = 1;
    pthread_cond_broadcast(&has_work);
    pthread_mutex_unlock(&lock);
    for (int i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
