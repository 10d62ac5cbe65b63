/* What happens when no thread can run. For the thread that has the turn, inside the runtime. */
#ifndef JOSTLE_IDLE_H
#define JOSTLE_IDLE_H

#include "runtime/core/state.h"

/* Lets time pass until a thread can run: at once, or at real speed while something outside the
 * scheduler's control may yet wake one. Ends the run as a deadlock if nothing can. */
void idle_until_runnable(struct thread *self);

/* For when all threads spin: notices what the outside has done meanwhile. */
void idle_look_around(struct thread *self);

#endif
