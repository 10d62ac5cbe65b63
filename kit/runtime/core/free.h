/* Free mode: threads run in parallel on the real clock, and the kernel does their waiting. A lock
 * stands in for the turn, held only inside the runtime. Injectors work as ever; a hold becomes a
 * short real sleep. Instructions are not preemption points, since a hook would act as a fence. */
#ifndef JOSTLE_FREE_H
#define JOSTLE_FREE_H

#include "wait.h"

static inline bool is_free_mode(void)
{
    return shared->control.free_mode;
}

void free_lock(const struct thread *self);
void free_unlock(void);

/* The rest is for the thread that has the lock. */

struct visit *free_point(struct thread *self, const struct step *step, enum aspect aspect);

/* For the runtime's own waits: sleeps until the deadline, or for a moment if there is none. */
enum wait_outcome free_wait(struct thread *self, const struct wait *wait);

/* Whether every thread is marked as blocked, and the kernel agrees that it is asleep. */
bool free_all_are_asleep(void);

/* Has each other thread of this process record its stack. */
void free_capture_others(struct thread *self);

/* For the handler of STACKS_SIGNAL: whether that is why it came. */
bool free_is_capturing(void);

#endif
