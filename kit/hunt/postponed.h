/* Runs that may be livelocks, and that only waiting out --timeout can judge. The race behind one
 * often has quicker ways to fail too, so the search goes on for a little before it pays for that,
 * once. The jobs share this, from their own threads. */
#ifndef JOSTLE_POSTPONED_H
#define JOSTLE_POSTPONED_H

#include "hang.h"

/* Zeroed to start with. */
struct postponed {
    GMutex lock;
    GQueue runs;
    uint64_t due; /* by self_elapsed; 0 until a run is postponed */
};

/* As hang_judge_run, but NULL with no error if the run is postponed. */
const struct run_result *postponed_judge(struct postponed *postponed, struct hang_judge *judge,
                                         struct runner *runner, const struct run_plan *plan,
                                         const struct run_result *result, GError **error);

/* The schedule of the oldest run, or NULL if there is none or, unless `now`, it is not yet due. The
 * caller owns that and `*arming`. From then on, no more runs are postponed. */
GArray *postponed_take(struct postponed *postponed, bool now, struct arming **arming);

void postponed_clear(struct postponed *postponed);

#endif
