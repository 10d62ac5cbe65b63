/* Spurious wakeups for a C library that has no symbols, and so no wrappers.
 *
 * Both libraries go back to sleep if a condition's futex merely returns. So a wait on a condition
 * is told from other futex waits by the marks that it leaves in its thread's descriptor, and is
 * made to leave by the library's own way out for a waiter that nobody has signalled. For the thread
 * that waits. */
#ifndef JOSTLE_LIBC_CONDITIONS_H
#define JOSTLE_LIBC_CONDITIONS_H

#include "runtime/arch/hooks.h"

/* Ends the futex wait that has these arguments for no reason, and returns its result. If it is part
 * of a wait on a condition, that returns 0 too, with its mutex locked again. */
long conditions_wake_spuriously(const struct caller *caller, const long args[6]);

#endif
