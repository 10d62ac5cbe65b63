/* Waiting for one descriptor, while holding its file. For the thread that has the turn. */
#ifndef JOSTLE_AWAIT_H
#define JOSTLE_AWAIT_H

#include "descriptor.h"
#include "held.h"
#include "runtime/core/wait.h"

/* The caller zeroes one for each call, and sets the fields down to `leaving`. */
struct awaited {
    struct wait wait;
    struct descriptor descriptor; /* `fd` follows the file if its number is closed */
    short events;                 /* poll's */
    bool has_begun;               /* see struct wait */
    bool has_progress;            /* some data has moved, so any handler ends the call */
    uint64_t deadline;            /* if 0, that of the socket's timeout, or none */
    /* For when poll is no guide. Any thread of the process may call it. */
    bool (*is_over)(struct awaited *awaited);
    bool (*leaving)(struct wait *wait, bool signalled); /* see struct wait */

    struct thread *thread;
    bool has_slept;
    const struct held *held;
    int number;
    uint32_t outside_version;
};

/* For a descriptor that is not ready: 0 if the call should wait, and otherwise its result. */
long await_is_allowed(const struct call *call, const struct awaited *awaited);

/* Sets the deadline if that is still 0, and says whether it has passed. */
bool await_is_overdue(struct awaited *awaited);

/* Waits. Returns 0 to try again, -EAGAIN if the deadline passed, -EINTR, or CALL_RESTART. */
long await_descriptor(struct call *call, struct awaited *awaited);

/* Both of those, until the descriptor polls as ready. */
long await_until_ready(struct call *call, struct awaited *awaited);

#endif
