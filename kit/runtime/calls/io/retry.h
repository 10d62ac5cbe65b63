/* Waiting for what cannot be tested without being done, such as taking a file lock. Whichever
 * thread looks makes a form of the call that cannot block, for the waiter. For the turn's holder.
 */
#ifndef JOSTLE_RETRY_H
#define JOSTLE_RETRY_H

#include "runtime/calls/table.h"
#include "runtime/core/wait.h"

struct retry {
    struct wait wait; /* the caller sets `deadline`, `key`, `interruption` and `outside` */
    long number;
    long args[6];
    long busy; /* the result that means "not yet" */
    long result;
};

/* Makes the call once, and gives its result. */
long retry_once(struct retry *retry);

/* After retry_once: waits while it is busy. Gives the result, which is still `busy` if the deadline
 * came first, or -EINTR. */
long retry_until_done(struct call *call, struct retry *retry);

#endif
