/* Thread cancellation, as glibc does it from 2.41. Its signal handler acts only if it interrupts
 * the few instructions up to a cancellable call's `syscall`, which is never where a thread takes a
 * signal under jostle. Failing that, glibc acts when the call returns EINTR. */
#ifndef JOSTLE_CANCEL_H
#define JOSTLE_CANCEL_H

#include "runtime/arch/hooks.h"

/* Whether the calling thread has been cancelled and is in a cancellable system call, which must
 * then fail with EINTR instead of blocking. For the thread that has the turn. */
bool cancel_ends_call(void);

/* In an entered program these go around each system call. The first gives what the second takes. */
const int *cancel_begin_call(const struct caller *caller);
void cancel_end_call(const int *outer);

#endif
