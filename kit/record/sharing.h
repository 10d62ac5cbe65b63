/* Reads from a run's event log which memory sites touch what another thread also touches. */
#ifndef JOSTLE_SHARING_H
#define JOSTLE_SHARING_H

#include "run.h"

struct sharing {
    uint64_t addresses; /* a bit for each that the log shows, by its hash */
    /* One access conflicts with another thread's; see conflict.h. */
    bool is_shared;
    /* And between the two, the first thread released nothing or the second acquired nothing, so the
     * data was not handed over. */
    bool is_unguarded;
};

/* One for each of the run's visits. The caller frees the array. */
struct sharing *sharing_find(const struct run_result *result);

#endif
