/* A worker spins for a millisecond before it sleeps, and the flag that stops it is set without the
 * lock. Usage: idlers yield|pause|bare [fixed]
 * With `prompt`, it is correct: a second spin, which must not run out, waits for a ready thread. */
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { REQUESTS = 6, SPIN_MICROSECONDS = 1000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t wake = PTHREAD_COND_INITIALIZER;
static atomic_int pending, stop, answered;
static const char *mode;

static long microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void spin(void)
{
    const bool pauses = strcmp(mode, "pause") == 0, is_bare = strcmp(mode, "bare") == 0;
    for (const long end = microseconds() + SPIN_MICROSECONDS; !pending && microseconds() < end;) {
        if (pauses)
            __builtin_ia32_pause();
        else if (!is_bare)
            sched_yield();
    }
}

static void await_answer(void)
{
    for (const long end = microseconds() + SPIN_MICROSECONDS / 2; !answered; sched_yield())
        assert(microseconds() < end || answered);
    answered = false;
}

static void *work(void *unused)
{
    while (!stop) {
        spin();
        pthread_mutex_lock(&lock);
        while (!pending && !stop)
            pthread_cond_wait(&wake, &lock);
        const bool has_request = pending;
        pending -= has_request;
        pthread_mutex_unlock(&lock);
        if (has_request && strcmp(mode, "prompt") == 0)
            await_answer();
    }
    return unused;
}

int main(int argc, char **argv)
{
    mode = argv[1];
    const bool is_fixed = argc > 2 || strcmp(mode, "prompt") == 0;
    pthread_t worker;
    pthread_create(&worker, NULL, work, NULL);
    for (int i = 0; i < REQUESTS; i++) {
        usleep(2 * SPIN_MICROSECONDS);
        pthread_mutex_lock(&lock);
        pending++;
        pthread_mutex_unlock(&lock);
        pthread_cond_signal(&wake);
        answered = true;
    }
    if (is_fixed)
        pthread_mutex_lock(&lock);
    stop = true;
    if (is_fixed)
        pthread_mutex_unlock(&lock);
    pthread_cond_broadcast(&wake);
    return pthread_join(worker, NULL);
}
