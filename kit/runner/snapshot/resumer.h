/* Decides when a runner takes a snapshot, which runs start from it, and whether it can be trusted.
 *
 * A snapshot is used only after it has repeated the record of a run that did not start from it.
 * Now and then, and at each new kind of failure, a run from it is repeated in a fresh process. If
 * the two ever differ, the runner takes no more snapshots. For the runner's own thread. */
#ifndef JOSTLE_RESUMER_H
#define JOSTLE_RESUMER_H

#include "protocol/shared.h"
#include "record/run.h"

enum start {
    START_AS_USUAL, /* which ends any snapshot */
    START_TO_FREEZE,
    START_RESUMED
};

/* What a resumer needs of its runner. */
struct resumer_host {
    void *runner;
    struct shared *shared;
    const struct run_result *(*run)(void *runner, const struct run_plan *plan, enum start start,
                                    GError **error);
    bool (*has_snapshot)(const void *runner);
    bool (*is_warm)(const void *runner); /* its next run would be forked */
};

struct resumer;

struct resumer *resumer_new(const struct resumer_host *host);
void resumer_free(struct resumer *resumer);

/* As runner_run. Where it pays, it takes a snapshot at the first choice of the runs. */
const struct run_result *resumer_run(struct resumer *resumer, const struct run_plan *plan,
                                     GError **error);

/* See runner_take_snapshot, runner_prefix and runner_snapshot_obstacle. */
bool resumer_take(struct resumer *resumer, const struct run_result *latest, uint64_t step,
                  GError **error);
const struct prefix *resumer_prefix(const struct resumer *resumer);
const char *resumer_obstacle(const struct resumer *resumer);

/* No snapshot is ever to be taken. */
void resumer_turn_off(struct resumer *resumer);

#endif
