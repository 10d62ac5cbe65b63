/* Taking control of a program. */
#ifndef JOSTLE_START_H
#define JOSTLE_START_H

#include "runtime/core/state.h"

/* Clears every module's state, and returns the first thread of the first process, with the turn. */
struct thread *start_world(void);

#endif
