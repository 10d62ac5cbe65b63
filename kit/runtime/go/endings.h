/* How a Go program's run ends: in a deadlock; and the goroutines' stacks for its finding.
 * For the thread that has the turn, inside the runtime. */
#ifndef JOSTLE_GO_ENDINGS_H
#define JOSTLE_GO_ENDINGS_H

#include "goroutine.h"

#pragma GCC visibility push(hidden)

/* A goroutine has run. */
void endings_note_activity(void);

/* A timer is sending the time on its channel. */
void endings_note_tick(struct thread *self);

/* One is being started in this function. */
void endings_note_start(struct thread *self, uintptr_t function);

/* Go's runtime is about to end the process with this message. */
void endings_fatal(struct thread *self, const char *message, size_t length);

/* Records the stacks of this process's goroutines: the one that the carrier has, and all that have
 * no carrier. */
void endings_capture(struct thread *self);

#pragma GCC visibility pop

#endif
