/* Readies shared memory and the standard streams for a run. For a runner's own thread. */
#ifndef JOSTLE_PREPARE_H
#define JOSTLE_PREPARE_H

#include "launch.h"
#include "runner.h"

/* Before the program is started afresh. */
void prepare_program(const struct launch *launch, enum warm_point warm_point);

/* Before each run, fresh or forked. `counts_chances` asks for totals.could_fire. */
void prepare_run(const struct launch *launch, const struct run_plan *plan, bool counts_chances);

/* After both: the run is to stop for a snapshot, or to resume from one. */
void prepare_snapshot(const struct launch *launch, const struct run_plan *plan, bool resumes);

#endif
