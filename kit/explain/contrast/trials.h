/* Runs that differ from the failing one in a single intervention, within a budget of time. */
#ifndef JOSTLE_TRIALS_H
#define JOSTLE_TRIALS_H

#include "runner/runner.h"

struct trials {
    struct runner *runner;
    struct run_plan plan; /* of the failing run; a trial may have a lower step limit */
    struct failure failure;
    uint64_t deadline; /* as self_elapsed counts */
    uint64_t run_time; /* of the quickest trial */
    unsigned runs;
    bool quick;  /* leave the details out, which a test of an order does not need */
    bool broken; /* a run could not be made, or was interrupted */
};

/* When the last run must have ended, if explaining begins now and the failing run took `run_time`.
 */
uint64_t trials_deadline(uint64_t run_time);

/* NULL if the run has not ended by then. This sets the runner's patience. */
const struct run_result *trials_run_until(struct runner *runner, const struct run_plan *plan,
                                          uint64_t deadline);

/* One run has been made so far. */
struct trials trials_begin(struct runner *runner, const struct run_plan *plan,
                           const struct failure *failure, uint64_t deadline);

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
