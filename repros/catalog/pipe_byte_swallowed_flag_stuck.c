/* Lost wakeup in a poll loop with a self-pipe and a "notified" flag. The loop
 * clears the flag, empties the inbox and only then empties the pipe. A post
 * that lands between the last two steps has its byte thrown away while the
 * flag stays set, so no later post writes to the pipe and poll never returns. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MESSAGES = 3, ROUNDS = 900000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned inbox[MESSAGES];
static int posted, handled;
static unsigned received_sum, sent_sum;
static atomic_int notified;
static int wake[2];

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

static void post(unsigned value)
{
    pthread_mutex_lock(&lock);
    inbox[posted++] = value;
    pthread_mutex_unlock(&lock);
    if (!atomic_exchange(&notified, 1))
        while (write(wake[1], "!", 1) != 1)
            if (errno != EINTR && errno != EAGAIN)
                die("cannot write to the wake pipe");
}

static void *producer(void *arg)
{
    for (int i = 0; i < MESSAGES; i++) {
        unsigned value = mix((unsigned)i, ROUNDS);
        sent_sum += value;
        post(value);
    }
    return arg;
}

static void empty_pipe(void)
{
    char junk[16];
    while (read(wake[0], junk, sizeof junk) < 0 && errno == EINTR)
        continue;
}

static void empty_inbox(void)
{
    pthread_mutex_lock(&lock);
    while (handled < posted)
        received_sum += inbox[handled++];
    pthread_mutex_unlock(&lock);
}

int main(void)
{
    pthread_t t;
    if (pipe2(wake, O_NONBLOCK) || pthread_create(&t, NULL, producer, NULL))
        die("setup failed");
    while (handled < MESSAGES) {
        struct pollfd p = {.fd = wake[0], .events = POLLIN};
        if (poll(&p, 1, -1) < 0 && errno != EINTR)
            die("poll failed");
#ifdef FIXED
        empty_pipe();
#endif
        atomic_store(&notified, 0);
        empty_inbox();
#ifndef FIXED
        empty_pipe();
#endif
    }
    pthread_join(t, NULL);
    if (received_sum != sent_sum)
        die("messages were altered");
    return 0;
}
