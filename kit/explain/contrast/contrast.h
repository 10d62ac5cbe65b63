/* Finds the pair of operations whose order separates a failing run from one that passes, and tests
 * it: with the earlier of the two held back until the later, and no other change to the schedule,
 * the run must pass. */
#ifndef JOSTLE_CONTRAST_H
#define JOSTLE_CONTRAST_H

#include "explain/evidence/evidence.h"
#include "trials.h"

struct contrast {
    struct finding *finding;
    struct evidence *evidence;
    struct trials trials;
    struct order *failing;
    struct suspects *suspects;
};

/* Fills in the evidence's nearest run and its races. `result` is the failing run, and the runner's
 * latest. */
void contrast_find(struct finding *finding, struct evidence *evidence,
                   const struct run_result *result, struct trials trials);

/* The rest is what its parts share. */

/* Going back from a failure, the first few distances are all tried, and then each power of two. */
static inline bool is_worth_trying(unsigned distance)
{
    return distance <= 4 || (distance & (distance - 1)) == 0;
}

/* Tests the suspects, the likeliest first. */
void flip_operations(struct contrast *contrast);

/* For a failure that needs no intervention: holds the failing thread back at ever earlier
 * operations, and returns the first run that passes, or NULL. */
const struct run_result *hold_failing_thread(struct contrast *contrast);

/* Fills in the evidence's unwatched write, if there is one. */
void find_unwatched_write(struct contrast *contrast);

/* For where no flip can be had, as when a delay lets a timer fire: takes the likeliest pair that
 * the nearest run has the other way round. */
void compare_operations(struct contrast *contrast);

#endif
