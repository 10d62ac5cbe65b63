/* The turn: the right to run, which one thread of the process tree has at a time.
 *
 * A thread that lacks it is parked on a futex with every signal blocked, so the kernel keeps
 * signals pending until the scheduler lets their thread run. */
#ifndef JOSTLE_TURN_H
#define JOSTLE_TURN_H

#include "state.h"

/* Enters the runtime with the turn. NULL for a thread that jostle does not control, or that is
 * inside already: its call should pass straight through. */
struct thread *runtime_enter(void);

/* Goes back to the target's code. Signal handlers run in here, and may never return. */
void runtime_leave(struct thread *self);

/* Makes a system call as the target would, outside the runtime. If it blocks after all, the keeper
 * passes the turn on. */
long runtime_call(struct thread *self, long number, const long args[6]);

/* Blocks the thread's signals until it leaves the runtime, and notes its own mask. */
void runtime_mask(struct thread *self);

/* Lets `next` run, and returns when it is this thread's turn again. */
void turn_switch(struct thread *self, struct thread *next);

/* Waits for the turn, serving those who lend it meanwhile. */
void turn_await(struct thread *self);

/* Gives a parked thread the turn for one purpose, and takes it back. */
void turn_lend(struct thread *self, struct thread *other, enum turn_purpose purpose);

/* For a thread that has been retired: readies a parked thread to inherit the turn, and returns the
 * gate to open, by clearing and waking it. NULL when no thread is parked. */
uint32_t *turn_bequeath(struct thread *self);

void gate_open(uint32_t *gate);

/* Real futex operations. A `timeout` of 0 is none. */
void futex_sleep(uint32_t *word, uint32_t expected, uint64_t timeout);
void futex_raise(uint32_t *word);

#endif
