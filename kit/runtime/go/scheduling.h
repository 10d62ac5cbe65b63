/* Makes jostle's scheduler the one that orders goroutines.
 *
 * A goroutine that Go would put in a run queue goes to jostle's instead. Go's queue gets one
 * *token* for all of them: a struct that looks like a goroutine. So Go goes on starting and waking
 * threads, polling and collecting as if it had the work itself. Whichever thread finds the token
 * runs the goroutine that jostle picks. The runtime's own goroutines stay in Go's queues.
 *
 * A goroutine leaves its thread at a point by the way in which Go preempts one with a signal.
 *
 * These are hooks of protocol/go.h, for the thread that has the turn, inside the runtime. */
#ifndef JOSTLE_GO_SCHEDULING_H
#define JOSTLE_GO_SCHEDULING_H

#include "goroutine.h"

#pragma GCC visibility push(hidden)

void scheduling_enqueue(struct thread *self, struct go_frame *frame);
void scheduling_find(struct thread *self, struct go_frame *frame);
void scheduling_execute(struct thread *self, uintptr_t g);
void scheduling_park(struct thread *self, uintptr_t g);
void scheduling_yield(struct thread *self);
void scheduling_requeue(struct thread *self, struct go_frame *frame);
void scheduling_end(struct thread *self);

/* The thread no longer runs its goroutine, if it had one. `g` is 0 if it is not known. */
void scheduling_left(struct thread *self, uintptr_t g);

/* Takes the goroutine off its thread at the instruction `pc`, where the hook of `frame` is. */
void scheduling_preempt(struct thread *self, struct go_frame *frame, uintptr_t pc);

/* Logs the end of the goroutine's latest call, unless that is done. */
void scheduling_finish_call(struct goroutine *goroutine);

/* Until the program has started a goroutine of its own, or has something else to be searched for,
 * its memory accesses are no points. */
bool scheduling_is_concurrent(void);
void scheduling_become_concurrent(void);

#pragma GCC visibility pop

#endif
