/* How far a runner's runs are kept from the real world. It starts with none, and grows each time
 * that a run is stopped just before it would have changed a file or taken a port. */
#ifndef JOSTLE_CONFINEMENT_H
#define JOSTLE_CONFINEMENT_H

#include "launch.h"

/* For the runner's own thread. A keeper works from the copy that it was forked with. */
struct confinement {
    uint32_t guards;           /* the needs, of enum need, for which a run must still be stopped */
    struct isolator *isolator; /* NULL while runs use the real files */
    bool private_network;
    bool has_commands;  /* --setup or --check, which no guard sees */
    bool escaped;       /* a need could not be met */
    bool one_at_a_time; /* runs share something real, so no two jobs may run at once */
};

struct confinement confinement_start(const struct target *target);
void confinement_clear(struct confinement *confinement);

/* Meets the need of a run that ended with ENDING_ISOLATE. The runner then needs a new keeper. */
void confinement_grow(struct confinement *confinement, const struct launch *launch);

/* Removes the IPC objects that the run made. For the keeper, once the run's processes have gone. */
void confinement_remove_ipc(const struct launch *launch);

/* Around each run. */
void confinement_lock(const struct confinement *confinement);
void confinement_unlock(const struct confinement *confinement);

#endif
