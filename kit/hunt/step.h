/* One step of a hunt: plans a run, makes it, learns from it and has it judged. For the thread of
 * the job. */
#ifndef JOSTLE_HUNT_STEP_H
#define JOSTLE_HUNT_STEP_H

#include "state.h"

/* `first` is whether this is the first job's first run. */
bool step_run(const struct job *owner, bool first, GError **error);

/* Runs again, and judges, the postponed runs that are due, or with `now` all of them. */
void step_settle_postponed(struct job *job, bool now, GError **error);

#endif
