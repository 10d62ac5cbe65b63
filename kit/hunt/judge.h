/* Counts a hunt's runs, and reports each cause of failure once. Any job's thread may call these.
 * A result is its runner's, until that runs again. */
#ifndef JOSTLE_HUNT_JUDGE_H
#define JOSTLE_HUNT_JUDGE_H

#include "state.h"

/* Stops every job but the finder. With the lock held. */
void judge_end_jobs(struct hunt *hunt, const struct job *finder);

void judge_count_run(struct hunt *hunt, const struct run_result *result);

/* Whether a run that has not ended is worth running on: one of its kind has yet to be judged. */
bool judge_is_new_hang(struct hunt *hunt, const struct run_result *result);

/* NULL with no error if the run is postponed. It is counted when it is judged. */
const struct run_result *judge_hang(const struct job *job, const struct run_plan *plan,
                                    const struct run_result *result, GError **error);

/* Reports the run if it failed, or if a child of it crashed, in a new way. */
bool judge_run(struct job *job, const struct run_result *result, GError **error);

/* Clears an error which says that the latest failure did not hold up, so that the hunt can go on.
 * The runs that were stopped for it go back into the budget, as does one that forking misled. */
bool judge_take_back(struct hunt *hunt, GError **error);

#endif
