/* --leaks: a Go program that has ended waits until its goroutines have *settled*, and those that
 * are blocked then have leaked. Nothing else in the run is to notice that it waits. For the thread
 * that has the turn, inside the runtime. */
#ifndef JOSTLE_GO_SETTLING_H
#define JOSTLE_GO_SETTLING_H

#include "goroutine.h"

#pragma GCC visibility push(hidden)

/* This thread is Go's monitor, sysmon. */
void settling_note_monitor(struct thread *self);

/* A goroutine has run. */
void settling_note_activity(void);

/* The program is about to exit with status 0. True if its goroutine is to wait for ever instead,
 * which it `can_wait` to do, while the others settle. The process then ends by itself. */
bool settling_begin(struct thread *self, bool can_wait);

bool settling_has_begun(void);

/* Nothing more can happen. Ends the run or the process. */
__attribute__((noreturn)) void settling_finish(struct thread *self);

/* How far the process's clocks are ahead of the run's. */
uint64_t settling_lead(void);

/* Before each system call of Go's code, outside the runtime. It may change the call. True if it has
 * given the call its result, and the call is not to be made. */
bool settling_takes_call(struct syscall_frame *call);

#pragma GCC visibility pop

#endif
