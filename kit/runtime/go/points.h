/* The preemption points of goroutines: before an instruction that touches memory, and before a call
 * on a channel, a lock or the like. For the thread that has the turn, inside the runtime. */
#ifndef JOSTLE_GO_POINTS_H
#define JOSTLE_GO_POINTS_H

#include "goroutine.h"

#pragma GCC visibility push(hidden)

void points_access(struct thread *self, struct go_frame *frame);

/* For the hooks before GO_HOOK_MAIN_STARTS. */
void points_call(struct thread *self, struct go_frame *frame);

/* A select is about to lock its channels and look at them. */
void points_choose_case(struct thread *self, struct go_frame *frame);

/* The goroutine is about to wait for a descriptor. */
void points_poll(struct thread *self, const struct go_frame *frame);

/* A finalizer that the program's own code sets is as good as another goroutine. */
void points_set_finalizer(const struct go_frame *frame);

/* The goroutine is about to end the process with a panic. */
void points_panic(struct thread *self, struct go_frame *frame);

#pragma GCC visibility pop

#endif
