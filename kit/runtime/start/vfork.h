/* The child of a vfork runs on its parent's turn, in its memory, until it calls exec. For a call in
 * which it may sleep, it takes turns like any thread, so that others can wake it. */
#ifndef JOSTLE_VFORK_H
#define JOSTLE_VFORK_H

#include "runtime/arch/hooks.h"
#include "runtime/core/state.h"

/* In the child. False if the call cannot sleep; otherwise makes it, and sets its result. */
bool vfork_make_waiting_call(struct thread *child, struct syscall_frame *frame);

/* In the parent, as it resumes: gets the turn back if its child has died in such a call. */
void vfork_resume(void);

#endif
