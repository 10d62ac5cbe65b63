/*
 * The ring of tasks, and the two protocols for claiming them.
 *
 * One dispatcher fills and publishes the ring, and only when `pending` is 0. Any thread may claim.
 * The steps are inline functions so that the pool's windows hold no call, and so that a test can
 * take them in any order.
 */
#ifndef TASK_RING_RING_H
#define TASK_RING_RING_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { RING_SIZE = 64 };
_Static_assert((RING_SIZE & (RING_SIZE - 1)) == 0, "tickets are masked by the ring size");

/* Works on the items from START up to, but not including, END. */
typedef void task_function(void *context, size_t start, size_t end);

struct task {
    task_function *run;
    void *context;
    size_t start, end;
};

struct ring {
    struct task slots[RING_SIZE];
    _Atomic uint32_t pending;

    /* Buggy: tickets start again from 0 in every dispatch. */
    _Atomic uint32_t task_count;
    _Atomic uint32_t task_tail;

    /* Fixed: cursors that are never reset, so a ticket belongs to one dispatch for good. */
    _Atomic uint64_t task_claim;
    _Atomic uint64_t task_limit;
};

static inline struct task *ring_slot(struct ring *ring, uint64_t ticket)
{
    return &ring->slots[ticket & (RING_SIZE - 1)];
}

static inline void ring_run(struct ring *ring, uint64_t ticket)
{
    const struct task *task = ring_slot(ring, ticket);
    task->run(task->context, task->start, task->end);
    atomic_fetch_sub_explicit(&ring->pending, 1, memory_order_acq_rel);
}

static inline void ring_set_pending(struct ring *ring, uint32_t count)
{
    atomic_store_explicit(&ring->pending, count, memory_order_release);
}

static inline bool ring_is_finished(struct ring *ring)
{
    return atomic_load_explicit(&ring->pending, memory_order_acquire) == 0;
}

/* The buggy protocol */

static inline void ring_reset_tickets(struct ring *ring, uint32_t count)
{
    atomic_store_explicit(&ring->task_count, count, memory_order_release);
    atomic_store_explicit(&ring->task_tail, 0, memory_order_release);
}

static inline uint32_t ring_draw_ticket(struct ring *ring)
{
    return atomic_fetch_add_explicit(&ring->task_tail, 1, memory_order_acq_rel);
}

/* The bug: by now the count may be that of a later dispatch than the ticket's. */
static inline bool ring_ticket_is_valid(struct ring *ring, uint32_t ticket)
{
    return ticket < atomic_load_explicit(&ring->task_count, memory_order_acquire);
}

/* The fixed protocol */

/* The first ticket of the next dispatch. */
static inline uint64_t ring_window_start(struct ring *ring)
{
    return atomic_load_explicit(&ring->task_limit, memory_order_relaxed);
}

/* One store publishes the slots, `pending` and the tickets together. */
static inline void ring_publish_window(struct ring *ring, uint32_t count)
{
    ring_set_pending(ring, count);
    atomic_store_explicit(&ring->task_limit, ring_window_start(ring) + count, memory_order_release);
}

static inline uint64_t ring_next_ticket(struct ring *ring)
{
    return atomic_load_explicit(&ring->task_claim, memory_order_relaxed);
}

/* Claims *TICKET, or a later one if that has gone. Returns false when none is left. */
static inline bool ring_claim(struct ring *ring, uint64_t *ticket)
{
    while (*ticket < atomic_load_explicit(&ring->task_limit, memory_order_acquire)) {
        if (atomic_compare_exchange_weak_explicit(&ring->task_claim, ticket, *ticket + 1,
                                                  memory_order_relaxed, memory_order_relaxed))
            return true;
    }
    return false;
}

#endif
