/* ABA in a lock-free list of free buffers. A taker reads head = A, next = B and
 * stalls. Another thread takes A and B and gives back only A. The first thread's
 * compare-and-swap still succeeds and makes B the head although it is in use,
 * and the next take hands B out twice. Hard: the stall must end after A's return
 * and the next take must come before B's. The fix adds a version to the head. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { THREADS = 2, BUFFERS = 2 * THREADS, FRAMES = 6, NONE = 0xff };

struct buffer {
    atomic_uint next;
    atomic_int busy;
    unsigned data;
};

static struct buffer pool[BUFFERS];
static _Atomic uint64_t head; /* low byte: index of the first free buffer */
static unsigned output[THREADS];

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

static uint64_t new_head(uint64_t old, unsigned index)
{
#ifdef FIXED
    return ((old >> 8) + 1) << 8 | index;
#else
    (void)old;
    return index;
#endif
}

static struct buffer *take(void)
{
    uint64_t old = atomic_load(&head);
    unsigned next;
    do {
        if ((old & 0xff) == NONE)
            die("free list lost a buffer");
        next = atomic_load(&pool[old & 0xff].next);
    } while (!atomic_compare_exchange_weak(&head, &old, new_head(old, next)));
    struct buffer *b = &pool[old & 0xff];
    if (atomic_exchange(&b->busy, 1))
        die("one buffer was handed out twice");
    return b;
}

static void give_back(struct buffer *b)
{
    atomic_store(&b->busy, 0);
    uint64_t old = atomic_load(&head);
    do
        atomic_store(&b->next, old & 0xff);
    while (!atomic_compare_exchange_weak(&head, &old, new_head(old, (unsigned)(b - pool))));
}

static void *transcode(void *arg)
{
    unsigned *sum = arg;
    for (int frame = 0; frame < FRAMES; frame++) {
        struct buffer *in = take();
        in->data = mix((unsigned)frame, 10000);
        struct buffer *out = take();
        out->data = mix(in->data, 10000);
        give_back(in);
        *sum += mix(out->data, 10000);
        give_back(out);
    }
    return NULL;
}

int main(void)
{
    pthread_t t[THREADS];
    for (unsigned i = 0; i < BUFFERS; i++)
        atomic_store(&pool[i].next, i + 1 < BUFFERS ? i + 1 : NONE);
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&t[i], NULL, transcode, &output[i]))
            die("cannot start a thread");
    for (int i = 0; i < THREADS; i++)
        pthread_join(t[i], NULL);
    for (int i = 0; i < BUFFERS; i++)
        take();
    if (output[0] != output[1])
        die("threads disagree on the output");
    return 0;
}
