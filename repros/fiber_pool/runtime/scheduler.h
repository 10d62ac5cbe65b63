/*
 * The hooks through which code suspends and wakes fibers, whichever scheduler runs them.
 *
 * Only the scheduler's thread may call these, except for fiber_scheduler_unblock. The three hooks
 * that wait must be called on one of the scheduler's fibers, and throw any error raised into it.
 * Times are in nanoseconds.
 */
#ifndef FIBER_POOL_SCHEDULER_H
#define FIBER_POOL_SCHEDULER_H

#include "fiber.h"

#include <stdint.h>

#define NO_TIMEOUT INT64_C(-1)

/* A table of hooks. Replace an entry to wrap it. */
struct scheduler {
    struct fiber *(*fiber)(struct scheduler *, void (*body)(void *), void *argument);
    uint32_t (*io_wait)(struct scheduler *, int descriptor, uint32_t events, int64_t timeout);
    void (*kernel_sleep)(struct scheduler *, int64_t duration);
    bool (*block)(struct scheduler *, int64_t timeout);
    void (*unblock)(struct scheduler *, struct fiber *);
};

/* Starts BODY on a new fiber, which runs until it first waits. The scheduler owns the fiber. */
struct fiber *fiber_scheduler_fiber(struct scheduler *scheduler, void (*body)(void *),
                                    void *argument);

/* Returns the epoll events that are ready, or 0 after TIMEOUT. One fiber a descriptor. */
uint32_t fiber_scheduler_io_wait(struct scheduler *scheduler, int descriptor, uint32_t events,
                                 int64_t timeout);

void fiber_scheduler_kernel_sleep(struct scheduler *scheduler, int64_t duration);

/*
 * Suspends the fiber until it can use one wakeup, or returns false after TIMEOUT. Finalizers may
 * run first.
 */
bool fiber_scheduler_block(struct scheduler *scheduler, int64_t timeout);

/*
 * Gives FIBER one wakeup, which is kept until a block uses it. The wakeup does not say what it is
 * for. Any thread may call this, provided that the scheduler outlives the call.
 */
void fiber_scheduler_unblock(struct scheduler *scheduler, struct fiber *fiber);

#endif
