/* Finds out which environment variables a failure needs. */
#ifndef JOSTLE_FINDING_NEEDS_H
#define JOSTLE_FINDING_NEEDS_H

#include "runner/runner.h"

/* The names for finding_origin.needs_env: those without which `plan` no longer gives `failure`.
 * The plan must give it every time. Names on the safe list are never tried, as a finding keeps
 * them anyway. It costs one run if none is needed, and a few more for each that is, and returns
 * what it knows once `budget` nanoseconds have passed. Uses runners of its own, as job 0, on the
 * calling thread. The caller frees the result, which is never NULL. */
GStrv finding_needed_variables(const struct target *target, const struct run_plan *plan,
                               const struct failure *failure, uint64_t budget);

#endif
