/* How a Go program's run ends: in a deadlock, or with goroutines left behind; and the goroutines'
 * stacks for its finding. For the thread that has the turn, inside the runtime. */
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

/* This thread is Go's monitor, sysmon. */
void endings_note_monitor(struct thread *self);

/* The program is about to exit with status 0. True if its goroutine is to wait for ever instead,
 * which it `can_wait` to do, while the others settle. The process then ends by itself. */
bool endings_begin_settling(struct thread *self, bool can_wait);

/* Before each system call of Go's code, outside the runtime. It may change the call. */
void endings_before_call(struct syscall_frame *call);

/* Records the stacks of this process's goroutines: the one that the carrier has, and all that have
 * no carrier. */
void endings_capture(struct thread *self);

#pragma GCC visibility pop

#endif
