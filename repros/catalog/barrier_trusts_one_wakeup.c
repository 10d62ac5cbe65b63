/* Spurious wakeup mishandled. A home-made barrier waits on its condition variable
 * once, without checking that the round has really ended. A waiter that returns
 * early while a neighbour is still computing starts the next step and reads a
 * cell that has not been written yet. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { THREADS = 3, STEPS = 4 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t released = PTHREAD_COND_INITIALIZER;
static int arrived;
static unsigned round_number;
static unsigned cell[STEPS + 1][THREADS];
static atomic_int steps_done[THREADS];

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

static void barrier(void)
{
    pthread_mutex_lock(&lock);
    unsigned mine = round_number;
    if (++arrived == THREADS) {
        arrived = 0;
        round_number++;
        pthread_cond_broadcast(&released);
    }
#ifdef FIXED
    while (round_number == mine)
#else
    if (round_number == mine)
#endif
        pthread_cond_wait(&released, &lock);
    pthread_mutex_unlock(&lock);
}

static void *simulate(void *arg)
{
    int me = (int)(intptr_t)arg;
    for (int step = 0; step < STEPS; step++) {
        unsigned input = (unsigned)me;
        for (int other = 0; other < THREADS; other++) {
            if (atomic_load(&steps_done[other]) < step)
                die("passed the barrier before a neighbour arrived");
            input += cell[step][other];
        }
        cell[step + 1][me] = mix(input, 20000);
        atomic_store(&steps_done[me], step + 1);
        barrier();
    }
    return NULL;
}

int main(void)
{
    pthread_t t[THREADS];
    for (intptr_t i = 0; i < THREADS; i++)
        if (pthread_create(&t[i], NULL, simulate, (void *)i))
            die("cannot start a thread");
    for (int i = 0; i < THREADS; i++)
        pthread_join(t[i], NULL);
    return 0;
}
