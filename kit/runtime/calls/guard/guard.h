/* Stops a run that is about to touch the real world, so that it can start again isolated. */
#ifndef JOSTLE_GUARD_H
#define JOSTLE_GUARD_H

#include "runtime/calls/table.h"

/* Looks at a system call before it is made. Any task of the target may call it. */
void guard_check(const struct syscall_row *row, const long args[6]);

/* No view of the files holds System V objects or POSIX message queues, so the keeper removes those
 * that a run made. The thread that has the turn asks before a call, and if so notes its result. */
bool guard_will_create_ipc(const struct call *call);
void guard_note_ipc(const struct call *call, long result);

#endif
