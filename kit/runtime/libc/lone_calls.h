/* A process with one thread may take its own locks thousands of times, as libraries do that are
 * safe for threads. No other thread can tell, so most of those calls get no preemption points. For
 * the thread that has the turn. */
#ifndef JOSTLE_LONE_CALLS_H
#define JOSTLE_LONE_CALLS_H

#include "runtime/core/state.h"

bool lone_call_is_passed_over(struct thread *self, const struct step *step);

/* To be asked once for each pthread call. A lock whose taking had points has them again where it is
 * given up, so the log never shows it held for longer than it was. */
static inline bool sync_call_has_points(struct thread *self, const struct step *step)
{
    return process_of(self)->threads.length > 1 || !lone_call_is_passed_over(self, step);
}

#endif
