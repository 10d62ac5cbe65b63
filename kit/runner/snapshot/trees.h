/* The files that a run may change, as they were at a snapshot, and putting them back in place. A
 * file that is still there keeps its inode. For a keeper, while no process of a run is running. */
#ifndef JOSTLE_TREES_H
#define JOSTLE_TREES_H

#include "saved.h"

struct trees;

struct trees *trees_new(void);
void trees_free(struct trees *trees);

/* Saves all that is at `path`, which must be the runs' own, as far as its mount reaches. Of an
 * overlay, only what its `upper` folder has is saved, and the rest is read from `lower` when a run
 * has changed it. The trees take both descriptors, which are -1 for anything else. */
const char *trees_add(struct trees *trees, const char *path, int upper, int lower);

const char *trees_put_back(struct trees *trees, struct snapshot_state *snapshot);

#endif
