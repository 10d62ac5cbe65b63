/* Makes the shrinker's attempts, on several cores at once. Their order of preference is kept, so
 * the outcome does not depend on how many cores there are. */
#ifndef JOSTLE_ATTEMPTS_H
#define JOSTLE_ATTEMPTS_H

#include "runner/runner.h"

/* All that it points to must outlive the attempts. */
struct attempt_settings {
    const struct target *target;
    const struct run_plan *base; /* supplies the arming and the step limit */
    const struct failure *failure;
    unsigned jobs;     /* 0 is 1 */
    uint64_t budget;   /* nanoseconds */
    uint64_t patience; /* see runner_set_patience */
};

struct attempts;

/* One job, in which an attempt makes its runs. */
struct attempter;

/* `runner` stays the caller's, and only the caller's thread may call the `attempts_` functions. */
struct attempts *attempts_new(struct runner *runner, const struct attempt_settings *settings);

/* Gives how many runs were made. */
uint64_t attempts_free(struct attempts *attempts);

/* Whether the budget has ended or a run has given an error. No more runs are made after that. */
bool attempts_stopped(const struct attempts *attempts);

/* Makes the attempt numbered `index`, in any thread. Returns NULL unless it succeeds. */
typedef void *attempt_function(struct attempter *attempter, guint index, const void *data);

/* Makes the attempts from 0 to `count` - 1 until one succeeds. Returns what the earliest such gave
 * and sets `*index`, which may be NULL; `discard` gets what any later one gave. NULL if none did.
 */
void *attempts_find(struct attempts *attempts, guint count, attempt_function *attempt,
                    const void *data, GDestroyNotify discard, guint *index);

/* Runs the plan's interventions and picker. NULL once the attempts have stopped. The result holds
 * until the attempter's next run. */
const struct run_result *attempter_run(struct attempter *attempter, const struct run_plan *plan);

/* The same for an array of struct intervention. */
const struct run_result *attempter_run_schedule(struct attempter *attempter,
                                                const GArray *schedule);

/* From 0, the caller's own, to below the settings' `jobs`. */
unsigned attempter_job(const struct attempter *attempter);

#endif
