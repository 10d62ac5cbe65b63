/* Turns what a run left in shared memory into a result. */
#ifndef JOSTLE_RESULT_H
#define JOSTLE_RESULT_H

#include "keeper.h"
#include "runner.h"

/* Points the result into shared memory. False if the target has damaged the record. */
bool result_read(struct run_result *result, const struct shared *shared);

/* Sets the result's failure. False if jostle could not test. */
bool result_judge(struct run_result *result, const struct launch *launch,
                  const struct keeper_report *report, const GRegex *bad_output, GError **error);

#endif
