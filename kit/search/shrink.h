/* Makes a failing schedule shorter, and its faults smaller, keeping the same failure. */
#ifndef JOSTLE_SHRINK_H
#define JOSTLE_SHRINK_H

#include "runner/runner.h"

/* `failing` is an exact schedule that gives `failure` under `base`, which supplies the arming and
 * step limit. Returns a new array of struct intervention that was seen to give the same cause: the
 * best so far when `budget` nanoseconds have passed or a run gives an error, such as an interrupt.
 * The empty schedule is tried first, whatever the budget. Adds the runs that it made to `*runs`. */
GArray *shrink_schedule(struct runner *runner, const struct run_plan *base, const GArray *failing,
                        const struct failure *failure, uint64_t budget, uint64_t *runs);

#endif
