/* Finds where a run's start-up ends. Any thread may call it. */
#ifndef JOSTLE_START_UP_H
#define JOSTLE_START_UP_H

#include "record/run.h"

struct start_up {
    uint64_t end;  /* a step */
    uint64_t work; /* before it, in steps' worth */
    uint64_t whole_work;
    double risk; /* that a bug needs a choice in it, going by its share of the meetings */
    bool has_meetings;
};

/* Of the steps from `first` on, which the run's log should have. It ends at the step that has the
 * most work before it for the fewest meetings of threads. */
struct start_up start_up_find(const struct run_result *result, uint64_t first);

/* What the steps from `first` on cost, in the same unit. */
uint64_t start_up_work_from(const struct run_result *result, uint64_t first);

#endif
