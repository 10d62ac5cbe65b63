/* Reads from a run's event log which memory sites touch what another thread also touches. */
#ifndef JOSTLE_SHARING_H
#define JOSTLE_SHARING_H

#include "record/run.h"

struct sharing {
    uint64_t addresses; /* a bit for each that the log shows, by its hash */
    /* One access conflicts with another thread's: one of the two writes, and neither the start of
     * a thread nor a join comes between them. Locks do not count, since one run's order of locking
     * would hide most races. */
    bool is_shared;
    /* Nor could any call have put the two in order: it is no case of data being handed over. */
    bool is_unguarded;
};

/* One for each of the run's visits. The caller frees the array. */
struct sharing *sharing_find(const struct run_result *result);

#endif
