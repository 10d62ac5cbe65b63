/* Free mode: threads run in parallel on the real clock, and the kernel does their waiting. A lock
 * stands in for the turn, held only inside the runtime. Injectors work as ever; a hold becomes a
 * short real sleep. Instructions are not preemption points, since a hook would act as a fence. */
#ifndef JOSTLE_FREE_H
#define JOSTLE_FREE_H

#include "mode.h"

/* For the thread that has the lock. */
void free_unlock(void);

/* Whether every thread is marked as blocked, and the kernel agrees that it is asleep. */
bool free_all_are_asleep(void);

/* For the handler of STACKS_SIGNAL: whether that is why it came. */
bool free_is_capturing(void);

#endif
