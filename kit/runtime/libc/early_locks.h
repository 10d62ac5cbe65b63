/* The locks that a program took before its run began, and still has. The log does not show those,
 * and musl's plain locks do not name their owner. For the thread that has the turn. */
#ifndef JOSTLE_EARLY_LOCKS_H
#define JOSTLE_EARLY_LOCKS_H

#include "runtime/core/state.h"

/* After any call on a lock or the like that succeeds before the run begins. */
void early_locks_take(const struct thread *self, const struct step *step);

/* Before any such call, at any time. */
void early_locks_release(const struct step *step);

/* A thread's index, or INDEX_NONE. */
uint32_t early_locks_holder(uint64_t lock);

#endif
