/* Use after free at completion. A worker marks its handle pending and then reads
 * the handle again to find the loop to wake. If the loop is woken by the other
 * worker between those two steps, it sees the mark, completes the handle and
 * frees it under the sender. Hard: needs the second worker's wakeup inside that
 * gap, and the gap comes once after thousands of unrelated lock operations. */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { WORKERS = 2, RECORDS = 1500 };

struct loop {
    int wake_fd;
};
struct handle {
    char label[24];
    int records;
    unsigned digest;
    atomic_int pending;
    struct loop *loop;
};

static pthread_mutex_t stats_lock = PTHREAD_MUTEX_INITIALIZER;
static int records_seen;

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

static void send_done(struct handle *h)
{
#ifdef FIXED
    struct loop *loop = h->loop;
#endif
    atomic_store(&h->pending, 1);
#ifndef FIXED
    struct loop *loop = h->loop;
#endif
    if (!loop)
        die("sender touched a closed handle");
    while (eventfd_write(loop->wake_fd, 1))
        if (errno != EINTR)
            die("cannot wake the loop");
}

static void *worker(void *arg)
{
    struct handle *h = arg;
    for (int i = 0; i < h->records; i++) {
        h->digest = mix(h->digest + (unsigned)i, 200);
        pthread_mutex_lock(&stats_lock);
        records_seen++;
        pthread_mutex_unlock(&stats_lock);
    }
    send_done(h);
    return NULL;
}

int main(void)
{
    struct loop loop = {eventfd(0, 0)};
    struct handle *live[WORKERS];
    pthread_t t[WORKERS];
    int expected = 0;
    for (int i = 0; i < WORKERS; i++) {
        if (loop.wake_fd < 0 || !(live[i] = calloc(1, sizeof *live[i])))
            die("setup failed");
        snprintf(live[i]->label, sizeof live[i]->label, "scan-%d", i);
        live[i]->records = RECORDS * (i + 1);
        live[i]->loop = &loop;
        if (pthread_create(&t[i], NULL, worker, live[i]))
            die("cannot start a thread");
    }
    for (int remaining = WORKERS; remaining > 0;) {
        eventfd_t count;
        if (eventfd_read(loop.wake_fd, &count) && errno != EINTR)
            die("cannot read the wake counter");
        for (int i = 0; i < WORKERS; i++) {
            if (!live[i] || !atomic_exchange(&live[i]->pending, 0))
                continue;
            expected += live[i]->records;
            explicit_bzero(live[i], sizeof *live[i]);
            free(live[i]);
            live[i] = NULL;
            remaining--;
        }
    }
    for (int i = 0; i < WORKERS; i++)
        pthread_join(t[i], NULL);
    if (records_seen != expected)
        die("record count is off");
    return 0;
}
