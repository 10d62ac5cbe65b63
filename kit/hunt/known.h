/* The failures that --ignore names. Any thread may call this. */
#ifndef JOSTLE_KNOWN_H
#define JOSTLE_KNOWN_H

#include "record/run.h"

/* Whether one of `findings`, which may be NULL, is this failure of the run. */
bool failure_is_known(const GPtrArray *findings, const struct run_result *result,
                      const struct failure *failure);

#endif
