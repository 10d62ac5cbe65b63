/* One set of strategies, and what they have learnt from their own runs. Each function is as its
 * namesake in search.h. */
#ifndef JOSTLE_PLANNER_H
#define JOSTLE_PLANNER_H

#include "record/analysis.h"
#include "search.h"

struct planner;

struct planner *planner_new(const struct search_settings *settings, GError **error);
void planner_free(struct planner *planner);

/* The plan takes the shortcut at every place of that site, unless it is 0. */
void planner_plan(struct planner *planner, unsigned job, site_key shortcut, struct run_plan *plan);

/* The analysis holds until that job's next call. */
const struct analysis *planner_learn(struct planner *planner, unsigned job,
                                     const struct run_result *result);
void planner_summarize(struct planner *planner, struct search_summary *summary);

#endif
