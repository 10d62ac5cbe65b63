/* The threads that wait on futexes. A sleeper wakes only when something wakes it, never because its
 * word has changed. For the thread that has the turn. */
#ifndef JOSTLE_QUEUE_H
#define JOSTLE_QUEUE_H

#include "runtime/core/wait.h"
#include "word.h"

#include <linux/futex.h>

enum waiter_kind {
    WAITER_PLAIN,
    WAITER_LOCK,    /* for a priority-inheriting lock; it wakes as the owner */
    WAITER_REQUEUE, /* to be moved to such a lock, `target` */
    WAITER_VECTOR   /* on any of several words */
};

/* A blocked thread, as any process sees it. */
struct waiter {
    struct futex_key key;
    struct futex_key target;
    uint32_t bits;
    uint32_t owner;  /* of the lock: a thread id, or 0 once that thread has ended */
    uint32_t deaths; /* see owners.c */
    uint16_t vector; /* which is its own, and then which of its words was woken */
    uint8_t kind;
    bool unwoken; /* its wait has ended so that it can go on in the kernel */
};

struct waiter *waiter_of(const struct thread *thread);

/* Whether it is on a futex's queue, so that its waiter is in use. */
bool futex_is_asleep(const struct thread *thread);

/* A wait, as its own process sees it. The caller sets `wait.ready`, among others. */
struct futex_wait {
    struct wait wait;
    struct thread *thread;
    struct futex_word word;
    struct futex_word target;
    uint32_t expected;
};

/* Blocks on `word`. The caller has filled in the thread's waiter, except for its key. */
enum wait_outcome futex_sleep_on(struct futex_wait *futex);

/* The same on `count` keys. If it is woken, `index` says by which. */
enum wait_outcome futex_sleep_on_any(struct futex_wait *futex, const struct futex_waitv *words,
                                     size_t count, long *index);

/* Goes through the waiters of one key, oldest first. The latest one given may be woken or moved. */
struct futex_search {
    struct futex_key key;
    struct thread *next;
    bool in_vectors;
};

struct futex_search futex_search(struct futex_key key);
struct thread *futex_next(struct futex_search *search);

/* The oldest waiter, or NULL. */
static inline struct thread *futex_first(struct futex_key key)
{
    struct futex_search search = futex_search(key);
    return futex_next(&search);
}

/* Wakes a waiter of `key`. */
void futex_wake_waiter(struct thread *thread, struct futex_key key, const struct thread *waker);

/* Wakes up to `count` of those that have one of `bits`, after passing over `skip` of them. Returns
 * how many, or -EINVAL on meeting one that waits for a priority-inheriting lock. */
long futex_wake(const struct thread *waker, struct futex_key key, long count, uint32_t bits,
                uint32_t skip);

void futex_move_waiter(struct thread *thread, struct futex_key from, struct futex_key to);

/* Which of at most 32 groups a word is in, the same through any mapping. */
uint32_t futex_group(uintptr_t address);

#endif
