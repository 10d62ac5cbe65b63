/* The turn: the right to run, which one thread of the process tree has at a time.
 *
 * A thread that lacks it is parked on a futex with every signal blocked, so the kernel keeps
 * signals pending until the scheduler lets their thread run. */
#ifndef JOSTLE_TURN_H
#define JOSTLE_TURN_H

#include "mode.h"
#include "runtime/arch/hooks.h"
#include "runtime/arch/residue.h"
#include "runtime/base/real_futex.h"

/* Enters the runtime with the turn. NULL for a thread that jostle does not control, or that is
 * inside already: its call should pass straight through. */
struct thread *runtime_enter(void);

/* Goes back to the target's code. Signal handlers run in here, and may never return. */
void runtime_leave(struct thread *self);

/* The last act of a wrapper that has more to do after runtime_leave. For any thread. */
static inline void runtime_return(const struct caller *caller)
{
    residue_note(caller->sp);
    if (shared && edition_has(SINCE_PORTABLE_SPINS))
        residue_clear_registers();
}

/* Makes a system call as the target would, outside the runtime. If it blocks after all, the keeper
 * passes the turn on. */
long runtime_call(struct thread *self, long number, const long args[6]);

/* Blocks the thread's signals until it leaves the runtime, and notes its own mask. */
void runtime_mask(struct thread *self);

/* Lets `next` run, and returns when it is this thread's turn again. */
void turn_switch(struct thread *self, struct thread *next);

/* Waits for the turn, and meanwhile serves the threads that lend it. */
static inline void turn_await(struct thread *self)
{
    mode.await_turn(self);
}

/* Gives a parked thread the turn for one purpose, and takes it back. False if that thread died
 * with it; see lifetime_settle. */
bool turn_lend(struct thread *self, struct thread *other, enum turn_purpose purpose);

/* For a thread that has been retired: readies a parked thread to inherit the turn, and returns the
 * gate to open, by clearing and waking it. NULL when no thread is parked. */
static inline uint32_t *turn_bequeath(struct thread *self)
{
    return mode.bequeath(self);
}

void gate_open(uint32_t *gate);

/* Whether an unscheduled thread has come back for the turn since this was last asked. */
bool turn_take_request(struct thread *thread);

/* Sleeps in real time, but not once turn_requests differs from `requests`. */
uint32_t turn_requests(void);
void turn_nap(uint32_t requests, uint64_t nanoseconds);

/* The steps that controlled mode is made of. */

/* Sleeps until this thread's gate opens, and says why it did. */
enum turn_purpose turn_park(struct thread *self);
/* Closes this thread's gate and opens that of `next`. */
void turn_pass(struct thread *self, struct thread *next);
/* Makes the turn `next`'s, and returns its gate, still closed. */
uint32_t *turn_address(struct thread *next, enum turn_purpose purpose);
/* The keeper took the turn while this thread was blocked or busy where no hook could see. */
void turn_ask_back(struct thread *self);
void turn_mark_outside(struct thread *self);
uint32_t *turn_find_heir(struct thread *self);

static inline struct thread *turn_lender(void)
{
    return &all_threads[shared->control.lender];
}

#endif
