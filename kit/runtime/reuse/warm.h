/* The start of a run, and the warm process from which runs are forked.
 *
 * Until a program first does something that two runs could not share, or that a choice could
 * affect, it has one thread and every run is the same. No event is logged before that moment,
 * which is where the run *begins*; so a run forked there and a fresh one give the same record. */
#ifndef JOSTLE_WARM_H
#define JOSTLE_WARM_H

#include "runtime/core/state.h"

void run_begin_now(struct thread *self);

static inline void run_begin(struct thread *self)
{
    if (!world->begun)
        run_begin_now(self);
}

/* From now on something else may change this process's memory. Begins the run. */
void run_become_concurrent(struct thread *self);

/* Stops here for good. Returns in a new process for each run. */
void warm_serve(struct thread *self);

/* The program has opened this descriptor before the run began. */
void warm_note_descriptor(long fd);

#endif
