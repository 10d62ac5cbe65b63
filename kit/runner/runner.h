/* Runs the target, one run at a time. A runner belongs to one thread; jobs have one each. */
#ifndef JOSTLE_RUNNER_H
#define JOSTLE_RUNNER_H

#include "record/run.h"
#include "record/target.h"

struct prefix;
struct runner;

/* `target` must outlive the runner. `job` selects the core, to which the calling thread is pinned
 * from its first run on. */
struct runner *runner_new(const struct target *target, unsigned job, GError **error);

/* Ends every process that the runner started. */
void runner_free(struct runner *runner);

/* NULL if jostle could not test, or was interrupted (ERROR_INTERRUPTED). */
const struct run_result *runner_run(struct runner *runner, const struct run_plan *plan,
                                    GError **error);

/* Stops the undisturbed run at this step or just after, so that later runs can start there where
 * their plans allow. The snapshot must first repeat `latest`, which is the runner's latest result
 * and has no intervention before the step; for NULL, the one that was given last. That result is
 * no longer valid afterwards. False on an error, and true whether or not there is a snapshot. */
bool runner_take_snapshot(struct runner *runner, const struct run_result *latest, uint64_t step,
                          GError **error);

/* What the runs from its snapshot share, or NULL if it has none that can be trusted. It holds until
 * the next run. */
const struct prefix *runner_prefix(const struct runner *runner);

/* Why its latest snapshot could not be taken or was given up, as a clause; or NULL. */
const char *runner_snapshot_obstacle(const struct runner *runner);

/* Ends the runner's processes, so that its launch may be changed for the runs that follow. */
struct launch *runner_relaunch(struct runner *runner);

/* Makes the run in flight, and every later one, give ERROR_INTERRUPTED. Any thread may call it. */
void runner_cancel(struct runner *runner);

/* From now on a run that takes longer than this gives ERROR_INTERRUPTED; later ones may go on. */
void runner_set_patience(struct runner *runner, uint64_t nanoseconds);

const struct target *runner_target(const struct runner *runner);
unsigned runner_job(const struct runner *runner);

/* Before the first run, for a target that is slow to start, and sure to start threads and to change
 * files. Saves the starts in which the runner would learn that, and has runs forked. */
void runner_expect_workers(struct runner *runner);

/* Whether some run has needed a world of its own, as every later one then gets. */
bool runner_is_isolating(const struct runner *runner);

/* Whether some run has started a setuid program that, without jostle, would have gained by it. */
bool runner_withheld_privilege(const struct runner *runner);

/* Once it has made a run: whether one without the runtime could be isolated too. */
bool runner_can_run_plainly(const struct runner *runner);

/* What later runs ask of the driver in a test runner, in place of the target's test, and what the
 * latest run replied; see struct test_channel. The caller frees the reply. */
void runner_request_tests(struct runner *runner, const char *request);
char *runner_test_reply(const struct runner *runner);

/* NULL before the first run. */
const struct run_result *runner_latest(const struct runner *runner);

/* All of the latest run's output, however long. The caller owns it. */
GBytes *runner_whole_output(const struct runner *runner);

/* What the latest run wrote to standard output and error, together. Excess keeps its head and
 * tail. The caller owns it. */
GBytes *runner_output(struct runner *runner);

/* The sanitizer reports of the latest run, if it was traced, or NULL. The caller owns it. */
GBytes *runner_sanitizer_output(struct runner *runner);

#endif
