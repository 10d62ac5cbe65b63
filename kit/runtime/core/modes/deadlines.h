/* The deadlines of threads and of timers together. For the thread that has the turn. */
#ifndef JOSTLE_DEADLINES_H
#define JOSTLE_DEADLINES_H

#include "runtime/core/state.h"

/* Wakes the threads, and fires the timers, whose deadlines have come. */
void deadlines_expire(struct thread *self);

/* The first deadline, or TIME_NEVER. With `idle`, the first that can come while all threads wait.
 */
uint64_t deadlines_first(bool idle);

/* The last deadline up to `limit`, or 0. Of the timers, only the first counts. */
uint64_t deadlines_last_by(uint64_t limit);

#endif
