/* Lock-order deadlock that no two threads can produce. Once per run, ingest nests
 * journal -> index, compaction nests index -> cache and eviction nests
 * cache -> journal. It hangs when each holds its first lock before any gets its
 * second. Hard: three constraints among thousands of harmless lock operations. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { STEPS = 1200, ROLES = 3 };

struct part {
    pthread_mutex_t lock;
    long entries;
};
struct role {
    struct part *own, *next;
    int handover_step;
    unsigned digest;
};

static struct part journal = {PTHREAD_MUTEX_INITIALIZER, 0};
static struct part search_index = {PTHREAD_MUTEX_INITIALIZER, 0};
static struct part cache = {PTHREAD_MUTEX_INITIALIZER, 0};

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

static void hand_over(struct part *from, struct part *to)
{
    struct part *first = from, *second = to;
#ifdef FIXED
    if (to == &journal) { /* the journal always comes first */
        first = to;
        second = from;
    }
#endif
    pthread_mutex_lock(&first->lock);
    pthread_mutex_lock(&second->lock);
    long moved = from->entries / 2;
    from->entries -= moved;
    to->entries += moved;
    pthread_mutex_unlock(&second->lock);
    pthread_mutex_unlock(&first->lock);
}

static void *run(void *arg)
{
    struct role *r = arg;
    for (int step = 0; step < STEPS; step++) {
        r->digest = mix(r->digest + (unsigned)step, 100);
        pthread_mutex_lock(&r->own->lock);
        r->own->entries++;
        pthread_mutex_unlock(&r->own->lock);
        if (step == r->handover_step)
            hand_over(r->own, r->next);
    }
    return NULL;
}

int main(void)
{
    struct role roles[ROLES] = {
        {&journal, &search_index, 250, 0}, /* ingest */
        {&search_index, &cache, 600, 0},   /* compaction */
        {&cache, &journal, 950, 0},        /* eviction */
    };
    pthread_t t[ROLES];
    for (int i = 0; i < ROLES; i++)
        if (pthread_create(&t[i], NULL, run, &roles[i]))
            die("cannot start a thread");
    for (int i = 0; i < ROLES; i++)
        pthread_join(t[i], NULL);
    if (journal.entries + search_index.entries + cache.entries != ROLES * STEPS)
        die("entries went missing");
    return 0;
}
