/* EINTR mishandled. The caller of a query ignores the result of sem_wait on the
 * reply semaphore. The program has a SIGUSR1 handler (a progress request); when
 * that signal interrupts the wait while the server is still working, the caller
 * carries on as if the reply were there and reads the previous one. */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { QUERIES = 8, ROUNDS = 30000 };

static sem_t request_ready, reply_ready;
static unsigned request, reply;
static atomic_int progress_wanted;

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

static void on_progress_signal(int sig)
{
    (void)sig;
    atomic_store(&progress_wanted, 1);
}

static void *server(void *arg)
{
    for (int i = 0; i < QUERIES; i++) {
        while (sem_wait(&request_ready))
            if (errno != EINTR)
                die("server cannot wait");
        reply = mix(request, ROUNDS);
        sem_post(&reply_ready);
    }
    return arg;
}

static unsigned query(unsigned key)
{
    request = key;
    sem_post(&request_ready);
#ifdef FIXED
    while (sem_wait(&reply_ready))
        if (errno != EINTR)
            die("caller cannot wait");
#else
    sem_wait(&reply_ready);
#endif
    return reply;
}

int main(void)
{
    struct sigaction sa = {.sa_handler = on_progress_signal};
    pthread_t t;
    sigemptyset(&sa.sa_mask);
    if (sigaction(SIGUSR1, &sa, NULL) || sem_init(&request_ready, 0, 0) ||
        sem_init(&reply_ready, 0, 0) || pthread_create(&t, NULL, server, NULL))
        die("setup failed");
    for (unsigned key = 1; key <= QUERIES; key++) {
        if (query(key) != mix(key, ROUNDS))
            die("query returned before its reply was ready");
        if (atomic_exchange(&progress_wanted, 0))
            printf("%u of %d queries done\n", key, QUERIES);
    }
    pthread_join(t, NULL);
    return 0;
}
