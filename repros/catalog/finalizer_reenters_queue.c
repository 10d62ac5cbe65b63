/* Callback re-entrancy. A SIGALRM tick (every 3 s) collects dropped objects, and
 * each finalizer posts an event to the reporting queue. If the tick arrives
 * while the same thread is inside post() with the queue mutex held, and there is
 * something to collect, the thread locks the mutex again and waits on itself. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

enum { OBJECTS = 20, EVENTS = 2 * OBJECTS, CREATED = 1, FINALIZED = -1 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t not_empty = PTHREAD_COND_INITIALIZER;
static int queue[EVENTS], posted, balance;
static atomic_int dropped, collection_due;

static _Noreturn void die(const char *why)
{
    fprintf(stderr, "%s\n", why);
    abort();
}

static void post(int event)
{
    pthread_mutex_lock(&lock);
    queue[posted++] = event;
    pthread_cond_signal(&not_empty);
    pthread_mutex_unlock(&lock);
}

static void collect(void)
{
    for (int n = atomic_exchange(&dropped, 0); n > 0; n--)
        post(FINALIZED);
}

static void on_tick(int sig)
{
    (void)sig;
#ifdef FIXED
    atomic_store(&collection_due, 1);
#else
    collect();
#endif
}

static void *reporter(void *arg)
{
    for (int i = 0; i < EVENTS; i++) {
        pthread_mutex_lock(&lock);
        while (posted == i)
            pthread_cond_wait(&not_empty, &lock);
        balance += queue[i];
        pthread_mutex_unlock(&lock);
    }
    return arg;
}

int main(void)
{
    struct sigaction sa = {.sa_handler = on_tick, .sa_flags = SA_RESTART};
    struct itimerval period = {{3, 0}, {3, 0}};
    sigset_t tick;
    pthread_t t;
    sigemptyset(&sa.sa_mask);
    sigemptyset(&tick);
    sigaddset(&tick, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &tick, NULL); /* the reporter inherits this */
    if (sigaction(SIGALRM, &sa, NULL) || pthread_create(&t, NULL, reporter, NULL) ||
        setitimer(ITIMER_REAL, &period, NULL))
        die("setup failed");
    pthread_sigmask(SIG_UNBLOCK, &tick, NULL);
    for (int i = 0; i < OBJECTS; i++) {
        post(CREATED);
        atomic_fetch_add(&dropped, 1);
        if (atomic_exchange(&collection_due, 0))
            collect();
    }
    pthread_sigmask(SIG_BLOCK, &tick, NULL);
    collect();
    pthread_join(t, NULL);
    if (balance != 0)
        die("some objects were never finalized");
    return 0;
}
