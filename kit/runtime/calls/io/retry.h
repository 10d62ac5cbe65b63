/* Waiting for what cannot be tested without being done, such as taking a file lock. Whichever
 * thread looks makes a form of the call that cannot block, for the waiter. For the turn's holder.
 */
#ifndef JOSTLE_RETRY_H
#define JOSTLE_RETRY_H

#include "held.h"
#include "runtime/core/wait.h"

/* The caller sets the fields down to `busy`. */
struct retry {
    struct wait wait; /* its `deadline`, `key`, `interruption` and `outside` */
    long number;
    long args[6]; /* the row's descriptor follows its file if it is closed */
    long (*attempt)(struct retry *retry); /* if set, makes the call */
    long busy;                            /* the result that means "not yet" */

    long result;
    const struct held *held;
    argument descriptor;
    int fd;
};

/* Makes the call once, and gives its result. */
long retry_once(struct retry *retry);

/* After retry_once: waits while it is busy. Gives the result, which is still `busy` if the deadline
 * came first; or -EINTR, or CALL_RESTART. */
long retry_until_done(struct call *call, struct retry *retry);

#endif
