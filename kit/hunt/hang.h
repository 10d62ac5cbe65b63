/* Judges a run that has not ended within its limit: is it endless, or only long? The jobs of a
 * search share one judge, from their own threads. */
#ifndef JOSTLE_HANG_H
#define JOSTLE_HANG_H

#include "runner/runner.h"

/* Zeroed to start with. */
struct hang_judge {
    uint64_t longest_pass; /* in effort, plus 1; 0 before the first */
    uint64_t slowdown;     /* see struct run_plan */
    bool ran_plainly;
};

/* One that has already come to this step limit. */
struct hang_judge hang_judge_for(uint64_t step_limit);

/* Sets the step limits and the slowdown of the next run. */
void hang_set_limits(const struct hang_judge *judge, struct run_plan *plan);

void hang_note_pass(struct hang_judge *judge, const struct run_result *result);
bool hang_has_seen_pass(const struct hang_judge *judge);

/* Takes the runner's latest run, which was a livelock or a timeout under `plan`, and makes further
 * ones with its schedule. Returns the one that counts, or NULL on error. */
const struct run_result *hang_judge_run(struct hang_judge *judge, struct runner *runner,
                                        const struct run_plan *plan,
                                        const struct run_result *result, GError **error);

#endif
