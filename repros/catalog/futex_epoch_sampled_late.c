/* Lost wakeup on a raw futex used as an event counter. The consumer finds the
 * queue empty and only afterwards samples the counter it will sleep on. If the
 * producer publishes, bumps the counter and wakes between those two loads, the
 * consumer sleeps on the new value; after the last item nobody wakes it again. */
#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { BLOCKS = 6, ROUNDS = 100000 };

static unsigned block[BLOCKS];
static atomic_uint published;
static atomic_uint epoch;
static unsigned consumer_sum;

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

static void publish(unsigned index, unsigned value)
{
    block[index] = value;
    atomic_store(&published, index + 1);
    atomic_fetch_add(&epoch, 1);
    syscall(SYS_futex, &epoch, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

static unsigned fetch(unsigned index)
{
    for (;;) {
#ifdef FIXED
        unsigned seen = atomic_load(&epoch);
#endif
        if (atomic_load(&published) > index)
            return block[index];
#ifndef FIXED
        unsigned seen = atomic_load(&epoch);
#endif
        syscall(SYS_futex, &epoch, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
    }
}

static void *consumer(void *arg)
{
    for (unsigned i = 0; i < BLOCKS; i++)
        consumer_sum += fetch(i);
    return arg;
}

int main(void)
{
    pthread_t t;
    unsigned sum = 0;
    if (pthread_create(&t, NULL, consumer, NULL))
        die("cannot start a thread");
    for (unsigned i = 0; i < BLOCKS; i++) {
        unsigned value = mix(i, ROUNDS);
        sum += value;
        publish(i, value);
    }
    pthread_join(t, NULL);
    if (sum != consumer_sum)
        die("consumer saw different blocks");
    return 0;
}
