/* New threads and processes. */
#ifndef JOSTLE_CLONE_H
#define JOSTLE_CLONE_H

#include "runtime/arch/hooks.h"
#include "runtime/core/state.h"

/* Looks up what a new thread will need, so that forked runs need not each do it. */
void clone_prepare(void);

/* Whether the call must run on the caller's own stack, even for a thread that is not controlled. */
bool clone_is_native(long number);

/* The child of a vfork runs on its parent's turn until it execs or exits. This handles the few of
 * its calls that matter; false for the rest, and for any other task. */
bool clone_guest_call(struct syscall_frame *frame);

#endif
