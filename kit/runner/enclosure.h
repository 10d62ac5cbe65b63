/* A keeper's side of the confinement: it gives each fresh run its files, starts the run's processes
 * inside the fence, and answers the calls that the fence catches. */
#ifndef JOSTLE_ENCLOSURE_H
#define JOSTLE_ENCLOSURE_H

#include "fence.h"

struct trees;

enum role { ROLE_SETUP, ROLE_TARGET, ROLE_CHECK, ROLES };

struct enclosure {
    const struct launch *launch;
    const struct confinement *confinement;
    struct fence fence;
    int listeners[ROLES]; /* each -1, or that of the latest process in the role */
};

/* Once the job's folder exists. */
void enclosure_start(struct enclosure *enclosure, const struct launch *launch,
                     const struct confinement *confinement);

/* Before a fresh run, when no process of the last is left. Returns 0 or an errno value, and may set
 * `isolation.need` instead. In either case the run must not start. */
int enclosure_renew(struct enclosure *enclosure);

/* After a forked run, once its processes have gone: puts the files back as the warm process knew
 * them. False if that cannot be done, so that the next run must start afresh. */
bool enclosure_restore(struct enclosure *enclosure, pid_t warm);

/* Adds all the files that runs can change to a snapshot's. `enclosure` is a struct enclosure. */
const char *enclosure_add_trees(struct trees *trees, void *enclosure);

/* For the child of vfork. Returns only on failure, with an errno value. */
int enclosure_execute(const struct enclosure *enclosure, enum role role, const char *program,
                      char *const *argv, char *const *environment);

/* For the keeper, once vfork has returned. */
void enclosure_adopt(struct enclosure *enclosure, enum role role);

/* Waits until there are calls to answer or `other` can be read, and returns whether it can. */
bool enclosure_serve(struct enclosure *enclosure, int other);

#endif
