/* Judges children that crash in runs whose first process passes. One that crashes in every run is
 * meant to, as in a death test. One that crashes in some runs and lives in others is a failure. The
 * jobs of a search share one watch, from their own threads. */
#ifndef JOSTLE_CRASHES_H
#define JOSTLE_CRASHES_H

#include "runner/runner.h"

struct crash_watch;

struct crash_watch *crash_watch_new(void);
void crash_watch_free(struct crash_watch *watch);

/* Compares the runner's latest run, which passed, with earlier ones. It may make further runs, and
 * returns the latest, or NULL on error. Appends to `avoidable` the struct failure of each crash in
 * that run which is a failure. */
const struct run_result *crash_watch_judge(struct crash_watch *watch, struct runner *runner,
                                           const struct run_result *result, GArray *avoidable,
                                           GError **error);

/* Why a search that found no failure shows nothing, or NULL. */
const char *crash_watch_doubt(const struct crash_watch *watch);

#endif
