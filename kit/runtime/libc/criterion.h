/* Keeps the search out of Criterion's own runner. */
#ifndef JOSTLE_CRITERION_H
#define JOSTLE_CRITERION_H

#include "runtime/core/state.h"

/* As each program starts. */
void criterion_start(struct thread *self);

#endif
