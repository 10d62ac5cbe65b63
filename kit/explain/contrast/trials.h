/* Runs that differ from the failing one in a single intervention, within a budget of time. */
#ifndef JOSTLE_TRIALS_H
#define JOSTLE_TRIALS_H

#include "runner/runner.h"

struct trials {
    struct runner *runner;
    struct run_plan plan; /* of the failing run; a trial may have a lower step limit */
    struct failure failure;
    uint64_t deadline;   /* as self_elapsed counts */
    uint64_t first_time; /* of the detailed run of the failure, and of reading it */
    uint64_t run_time;   /* of the latest */
    unsigned runs;
    bool quick;  /* leave the details out, which a test of an order does not need */
    bool broken; /* a run could not be made, or was interrupted */
};

/* From now on the runner gives up on a run that takes far longer than the failing one, which took
 * `run_time`: a trial may hang where that did not. */
void trials_limit_patience(struct runner *runner, uint64_t run_time);

/* `started` is when explaining began. It has made one run so far. */
struct trials trials_begin(struct runner *runner, const struct run_plan *plan,
                           const struct failure *failure, uint64_t started, uint64_t run_time);

bool trials_may_go_on(const struct trials *trials);

enum { LEAVE_OUT_ALL = INDEX_NONE - 1 };

/* Runs the schedule with `added`, which may be NULL, and without its `left_out`th intervention,
 * which may be INDEX_NONE. NULL if the budget is spent.  */
const struct run_result *trials_run(struct trials *trials, const struct intervention *added,
                                    uint32_t left_out);

static inline bool trial_passed(const struct trials *trials, const struct run_result *result)
{
    return result && result->failure.kind == FAILURE_NONE &&
           !failure_matches(&trials->failure, result);
}

#endif
