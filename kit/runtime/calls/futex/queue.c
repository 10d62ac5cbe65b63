#include "queue.h"

#include <errno.h>

enum {
    PAGE_MASK = 4095,
    /* The last list is for those who wait on several words. */
    VECTORS = FUTEX_BUCKETS - 1,
    MAX_VECTORS = 4096
};

struct vector {
    uint32_t thread;
    uint32_t count;
    struct futex_key keys[FUTEX_WAITV_MAX];
};

THREAD_STATE(struct waiter, own_waiter);
static RUN_TABLE(struct vector, vectors, MAX_VECTORS);
static RUN_STATE(uint32_t, vector_count);

struct waiter *waiter_of(const struct thread *thread)
{
    return own_waiter(thread);
}

bool futex_is_asleep(const struct thread *thread)
{
    return thread->queue - 1 - offsetof(struct world, futexes) < sizeof world->futexes;
}

uint32_t futex_group(uintptr_t address)
{
    return (uint32_t)((address & PAGE_MASK) >> 2) * 2654435761U % 65537 % VECTORS;
}

static struct list *list_of(struct futex_key key)
{
    return &world->futexes[futex_group(key.offset)];
}

enum wait_outcome futex_sleep_on(struct futex_wait *futex)
{
    waiter_of(futex->thread)->key = futex->word.key;
    futex->wait.queue = list_of(futex->word.key);
    futex->wait.key = (uintptr_t)futex->word.address;
    return wait_block(futex->thread, &futex->wait);
}

static bool is_in_use(uint32_t index)
{
    const struct thread *thread = &all_threads[vectors[index].thread];
    return futex_is_asleep(thread) && waiter_of(thread)->kind == WAITER_VECTOR &&
           waiter_of(thread)->vector == index;
}

enum wait_outcome futex_sleep_on_any(struct futex_wait *futex, const struct futex_waitv *words,
                                     size_t count, long *index)
{
    uint16_t own = 0;
    while (own < *vector_count && is_in_use(own))
        own++;
    if (own == MAX_VECTORS)
        run_abandon("more than %d threads are in futex_waitv at once; give the target less work",
                    MAX_VECTORS);
    *vector_count += own == *vector_count;
    struct vector *vector = &vectors[own];
    vector->thread = futex->thread->index;
    vector->count = (uint32_t)count;
    for (size_t i = 0; i < count; i++)
        vector->keys[i] =
            futex_word_at((const void *)words[i].uaddr, !(words[i].flags & FUTEX_PRIVATE_FLAG)).key;
    struct waiter *waiter = waiter_of(futex->thread);
    *waiter = (struct waiter){.bits = FUTEX_BITSET_MATCH_ANY, .vector = own, .kind = WAITER_VECTOR};
    futex->wait.queue = &world->futexes[VECTORS];
    const enum wait_outcome outcome = wait_block(futex->thread, &futex->wait);
    *index = waiter->vector;
    waiter->kind = WAITER_PLAIN;
    return outcome;
}

/* Where the thread keeps `key`, or NULL if it does not wait on it. */
static struct futex_key *find_key(const struct thread *thread, struct futex_key key)
{
    struct waiter *waiter = waiter_of(thread);
    const bool several = waiter->kind == WAITER_VECTOR;
    struct futex_key *keys = several ? vectors[waiter->vector].keys : &waiter->key;
    for (uint32_t i = 0; i < (several ? vectors[waiter->vector].count : 1); i++)
        if (futex_keys_equal(keys[i], key))
            return &keys[i];
    return NULL;
}

struct futex_search futex_search(struct futex_key key)
{
    return (struct futex_search){key, list_entry(list_of(key)->first), false};
}

struct thread *futex_next(struct futex_search *search)
{
    for (;;) {
        if (!search->next && !search->in_vectors)
            *search =
                (struct futex_search){search->key, list_entry(world->futexes[VECTORS].first), true};
        struct thread *thread = search->next;
        if (!thread)
            return NULL;
        search->next = list_entry(thread->links[LINK_QUEUE].next);
        if (find_key(thread, search->key))
            return thread;
    }
}

void futex_wake_waiter(struct thread *thread, struct futex_key key, const struct thread *waker)
{
    struct waiter *waiter = waiter_of(thread);
    if (waiter->kind == WAITER_VECTOR)
        waiter->vector = (uint16_t)(find_key(thread, key) - vectors[waiter->vector].keys);
    wait_wake(thread, waker, WAIT_WOKEN);
}

long futex_wake(const struct thread *waker, struct futex_key key, long count, uint32_t bits,
                uint32_t skip)
{
    struct futex_search search = futex_search(key);
    long woken = 0;
    for (struct thread *thread; woken < count && (thread = futex_next(&search));) {
        const struct waiter *waiter = waiter_of(thread);
        if (waiter->kind == WAITER_LOCK || waiter->kind == WAITER_REQUEUE)
            return -EINVAL;
        if (!(waiter->bits & bits))
            continue;
        if (skip > 0) {
            skip--;
            continue;
        }
        futex_wake_waiter(thread, key, waker);
        woken++;
    }
    return woken;
}

void futex_move_waiter(struct thread *thread, struct futex_key from, struct futex_key to)
{
    if (futex_keys_equal(from, to))
        return;
    *find_key(thread, from) = to;
    if (waiter_of(thread)->kind != WAITER_VECTOR)
        thread_move(thread, THREAD_BLOCKED, list_of(to));
}
