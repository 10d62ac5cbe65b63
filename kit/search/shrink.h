/* Makes a failing schedule shorter, and its faults smaller, keeping the same failure. */
#ifndef JOSTLE_SHRINK_H
#define JOSTLE_SHRINK_H

#include "attempts.h"

/* `failing` is an exact schedule that gives the settings' failure. Returns a new array of struct
 * intervention that was seen to give the same cause: the best so far when the budget has ended or a
 * run gives an error, such as an interrupt. The empty schedule is tried first, whatever the budget.
 * `runner` is the calling thread's. Adds the runs that it made to `*runs`. */
GArray *shrink_schedule(struct runner *runner, const struct attempt_settings *settings,
                        const GArray *failing, uint64_t *runs);

#endif
