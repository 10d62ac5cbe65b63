/* Keeps the search out of Criterion's own runner. */
#ifndef JOSTLE_CRITERION_H
#define JOSTLE_CRITERION_H

#include "runtime/core/state.h"

/* As each program starts. */
void criterion_start(struct thread *self);

/* In the process that makes the run, as that begins. */
void criterion_run_begins(void);

/* As suite::test, if one of its tests is running in this process; or NULL. */
const char *criterion_running_test(void);

#endif
