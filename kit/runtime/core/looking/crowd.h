/* Counts a crowd of watching threads by what they wait on, so that a look need not go through them
 * all: each process would have to fault in every thread's record. For the thread that has the turn.
 */
#ifndef JOSTLE_CROWD_H
#define JOSTLE_CROWD_H

#include "runtime/core/wait.h"

/* The kernel hands some things, such as a semaphore or a message, straight to a waiter. It does not
 * do so with what is polled, or passes through a pipe or a pair of sockets. */
static inline bool crowd_may_be_slow(const struct thread *thread)
{
    const uint32_t operation = record_of(thread)->operation;
    return thread->key > CHANNEL_OUTSIDE || operation == OP_POLL || operation == OP_EPOLL ||
           operation == OP_ACCEPT;
}

/* A watching thread, or NULL for the end of their list. None before it waits on `channel`, or is
 * concerned by a change there and cannot be slow. With `skips_readers`, those that read the channel
 * may come before it; with `keeps_pollers`, none that waits for any descriptor does. */
struct thread *crowd_skip(uint64_t channel, bool skips_readers, bool keeps_pollers);

/* The last watching thread that polls `channel`, by wait_note_poller, or NULL. */
struct thread *crowd_poller(uint64_t channel);

#endif
