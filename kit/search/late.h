/* The search of what follows start-up, for a target whose start-up has choices of its own.
 *
 * It is a second search, whose runs all resume from a snapshot where the start-up ends, each job's
 * on a runner of its own. The search of whole runs keeps a share of the work, for the races of the
 * start-up itself. All that is decided here follows from the runs' records, never from timing. Each
 * job calls it from its own thread. */
#ifndef JOSTLE_LATE_H
#define JOSTLE_LATE_H

#include "search.h"

struct late_search;

/* Both must outlive it. */
struct late_search *late_new(const struct target *target, const struct search_settings *settings);
void late_free(struct late_search *late);

/* The job has made a whole run, on its own runner. */
void late_note_whole_run(struct late_search *late, unsigned job, const struct runner *runner,
                         const struct run_result *result);

/* Makes the job's next run, if it is this search's turn; `plan` has its arming and its limits.
 * Returns the runner that made it, and sets `result` as runner_run does. NULL if it made none. */
struct runner *late_run(struct late_search *late, unsigned job, const struct run_plan *plan,
                        const struct run_result **result, GError **error);

/* As runner_cancel, for any thread. */
void late_cancel(struct late_search *late, unsigned job);

/* Ends its processes, once the jobs have stopped. It can go on later. */
void late_rest(struct late_search *late);

/* Adds its own to that of the search of whole runs. */
void late_summarize(struct late_search *late, struct search_summary *summary);

/* Says how many runs began from a snapshot, and why any was given up. */
void late_print(const struct late_search *late);

#endif
