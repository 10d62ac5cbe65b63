/* Threads that have no kernel thread of their own, as goroutines have not.
 *
 * A *guest* is queued, held and logged as any thread is, but it runs on a *carrier*: a kernel
 * thread of its language's runtime. Signals, system calls and the turn itself remain the carrier's.
 * A guest that lets others run gets off its carrier if its runtime allows that there, and otherwise
 * keeps it. A carrier with no guest is in the background: no choice is made in it or for it, and it
 * runs when guests need it, when nothing else can, and now and then.
 *
 * For the thread that has the turn. */
#ifndef JOSTLE_GUESTS_H
#define JOSTLE_GUESTS_H

#include "state.h"

#pragma GCC visibility push(hidden)

/* The kernel thread that runs `thread`; NULL for a guest that has none. */
static inline struct thread *carrier_of(struct thread *thread)
{
    return thread->role == ROLE_GUEST ? list_entry(thread->partner) : thread;
}

/* The guest that `thread` carries, or else itself. */
static inline struct thread *guest_of(struct thread *thread)
{
    return thread->role == ROLE_CARRIER && thread->partner ? list_entry(thread->partner) : thread;
}

/* Whose points and choices the thread's are. */
static inline struct thread *actor_of(struct thread *thread)
{
    return thread->role == ROLE_CARRIER && !thread->spared ? guest_of(thread) : thread;
}

/* Whether what the thread does now is its runtime's own affair, and so has no points. */
static inline bool is_runtimes_own(const struct thread *thread)
{
    return thread->role == ROLE_CARRIER && thread->spared;
}

void carrier_start(struct thread *self);

/* The thread has become another program, and its process has no guests any more. */
void carrier_stop(struct thread *self);

/* While it is quiet, a carrier does not act for its guest, and the threads that it starts are
 * carriers. Returns what it was. */
bool carrier_set_quiet(struct thread *self, bool is_quiet);

void carrier_take(struct thread *self, struct thread *guest);
void carrier_drop(struct thread *self);

/* A guest that is on no queue. */
struct thread *guest_new(struct thread *parent);

/* Moves a guest that can run to the front of the queue, and `displaced`, if that is there, to the
 * back. */
void guest_put_next(struct thread *guest, struct thread *displaced);

/* For the scheduler. A carrier that can run again: true if it has been put in the background. */
bool guests_keep_back(struct thread *carrier);

/* Before each pick: makes the first runnable thread one that can be given the turn. */
void guests_arrange(struct thread *self);

/* Lets the carriers in the background have a turn soon, or before all others. */
void guests_admit_carriers(bool first);

#pragma GCC visibility pop

#endif
