/* What the dispatcher does differently in an entered program. Any thread may call these. */
#ifndef JOSTLE_ENTRY_CALLS_H
#define JOSTLE_ENTRY_CALLS_H

#include "runtime/calls/table.h"

/* Goes around the usual handling of a system call, and returns as on_syscall does. */
bool entry_syscall(struct syscall_frame *frame, bool (*usual)(struct syscall_frame *frame));

/* Whether this is a call with which libc sets up its first thread, and which runs can share. In
 * other programs the loader has made them before the runtime starts. */
bool entry_shares_call(long number);

/* After a call that has succeeded. The program's loader is a part of it, so only its mappings show
 * libraries come and go. */
void entry_watch_mappings(const struct call *call, long result);

#endif
