/* Before a failure is put down to the target, rules out that it is jostle's doing. */
#ifndef JOSTLE_BLAME_H
#define JOSTLE_BLAME_H

#include "finding/finding.h"
#include "runner/runner.h"

/* For a finding that needs no intervention: runs the target without control, as isolated as before,
 * and notes in the finding's history how that went. If that passes and no schedule does, it sets
 * the finding's `doubt`. `base` has the arming and the step limit, and `replay_time` is the real
 * time that the failing run took. Each of the two questions may take `most` nanoseconds. True if
 * the finding has changed. */
bool blame_check(struct finding *finding, struct runner *runner, const struct run_plan *base,
                 uint64_t replay_time, uint64_t most);

enum orders { ORDERS_SOME_PASS, ORDERS_ALL_FAIL, ORDERS_TOO_FEW };

/* Tries other orders than the finding's, for about `most` nanoseconds. */
enum orders blame_try_orders(const struct finding *finding, struct runner *runner,
                             const struct run_plan *base, uint64_t most);

#endif
