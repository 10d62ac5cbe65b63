/* A stand-in is a thread of the runtime's own that really sleeps in a system call, for a waiter
 * that is parked. It is for the waits that cannot be judged from outside: those in which the kernel
 * acts on the sleeper's being there, or wakes it by something that poll does not show.
 *
 * A stand-in runs none of the target's code, and takes none of its signals. Before each look, those
 * that have been woken get to finish or to sleep again, so runs still repeat. For the thread that
 * has the turn, in the waiter's process. */
#ifndef JOSTLE_STAND_IN_H
#define JOSTLE_STAND_IN_H

#include "runtime/core/wait.h"
#include "table.h"

struct stand_in;

/* Returns once the call sleeps or has ended. What `args` points to must last until stand_in_end,
 * which the wait's `leaving` must call. Ends the run if no thread can be started. */
struct stand_in *stand_in_start(struct thread *waiter, long number, const long args[6]);

bool stand_in_is_done(struct stand_in *stand_in);

/* Interrupts the call as a signal would, unless it has ended. Gives its result, frees the stand-in,
 * and sets the pointer to NULL. */
long stand_in_end(struct stand_in **stand_in);

/* Waits until each stand-in of the run sleeps, is stopped, or has ended. */
void stand_ins_settle(void);

/* Has a stand-in make a whole call. Of `wait`, this takes `deadline`, `key`, `interruption` and
 * `outside`. Gives the result; or -EAGAIN at the deadline, -EINTR, or CALL_RESTART. */
long stand_in_call(struct call *call, const struct wait *wait, long number, const long args[6]);

#endif
