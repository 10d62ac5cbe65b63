/* The warm process: the first program, stopped where a run begins (core/begin.h) or before any of
 * its own code, from which runs are forked. For the thread that has the turn. */
#ifndef JOSTLE_WARM_H
#define JOSTLE_WARM_H

#include "runtime/core/begin.h"

/* The run is about to begin: stops here if this process is to be the warm one, and can be. */
void warm_beginning(struct thread *self);

/* This process is about to get its memory sites, which the next warm process should have already.
 */
void warm_note_concurrency(const struct thread *self);

/* Whether a fork here could simply go on with its new kernel id. */
bool warm_can_fork_here(const struct thread *self);

/* Before stopping: arms the memory sites now if each run would otherwise have to. */
void warm_arm_early(void);

/* Stops here for good. Returns in a new process for each run. */
void warm_serve(struct thread *self);

#endif
