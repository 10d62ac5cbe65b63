/* Stops a run that is about to touch the real world, so that it can start again isolated. */
#ifndef JOSTLE_GUARD_H
#define JOSTLE_GUARD_H

#include "hooks.h"

/* Looks at a system call before it is made. Any task of the target may call it. */
void guard_check(const struct syscall_frame *frame);

#endif
