/* How far a runner's runs are kept from the real world. It starts with none, and grows each time
 * that a run is stopped just before it would have changed a file or taken a port. */
#ifndef JOSTLE_CONFINEMENT_H
#define JOSTLE_CONFINEMENT_H

#include "launch.h"

/* For the runner's own thread. A keeper works from the copy that it was forked with. */
struct confinement {
    /* The needs, of enum need, for which a run must still be stopped. They also say whether runs
     * have the real files, a view (isolation.h) or copies (guard/copies.h). */
    uint32_t guards;
    struct isolator *isolator;   /* NULL until namespaces are needed, and where there are none */
    struct inherited *inherited; /* NULL if there are no guards */
    GPtrArray *fifos;     /* the paths of real ones, and of devices, that runs may write to */
    GPtrArray *prepared;  /* paths that the keeper copies for a process that gives up being root */
    char *why_no_view;    /* a clause, if this machine gives none */
    bool has_view_to_try; /* runs have copies only because a warm process can keep those */
    bool private_network;
    bool has_commands;  /* --setup or --check, which may work on a server outside */
    bool one_at_a_time; /* runs share something real, so no two jobs may run at once */
};

struct confinement confinement_start(const struct target *target);
void confinement_clear(struct confinement *confinement);

bool confinement_has_own_files(const struct confinement *confinement);

/* Before the first run, for a target that is sure to change files and slow to start: gives it
 * copies, with which runs are still forked. */
void confinement_prefer_copies(struct confinement *confinement, const struct launch *launch);

/* After a run: whether it needed more than it had. If so, its ending is then ENDING_ISOLATE. */
bool confinement_was_too_small(struct confinement *confinement, const struct launch *launch);

/* Meets that need, or says why it will not. The runner then needs a new keeper. */
bool confinement_grow(struct confinement *confinement, const struct launch *launch, GError **error);

/* Whether runs have a view in which other users' files are nobody's, as they would not be with
 * copies. The second changes from one to the other, and the runner then needs a new keeper. */
bool confinement_hides_owners(const struct confinement *confinement);
void confinement_show_owners(struct confinement *confinement, const struct launch *launch,
                             bool shown);

/* During a run: tells it whose a file is, if it has asked. */
void confinement_tell_owner(const struct launch *launch);

/* Removes the IPC objects that the run made. For the keeper, once the run's processes have gone. */
void confinement_remove_ipc(const struct launch *launch);

/* Around each run. */
void confinement_lock(const struct confinement *confinement);
void confinement_unlock(const struct confinement *confinement);

#endif
