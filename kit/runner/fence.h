/* Has the kernel hold a run to what the guard allows, so that a call which jostle misses or does
 * not know changes nothing. Landlock forbids writing outside the job's folder, and signals that
 * leave the run. A seccomp filter (call_filter.h) shows the keeper the calls that the runtime did
 * not make. Each does what it can without the other. For a keeper. */
#ifndef JOSTLE_FENCE_H
#define JOSTLE_FENCE_H

#include "confinement.h"

struct fence {
    int ruleset;    /* Landlock's, or -1 */
    int channel[2]; /* by which a new process sends the keeper its filter's listener */
};

/* Once the job's folder exists. */
void fence_make(struct fence *fence, const struct launch *launch,
                const struct confinement *confinement);

/* Fences in the calling process, a child of the keeper, which must make no call that names a file
 * through libc before it executes its program. Returns whether the keeper will see its calls. */
bool fence_enter(const struct fence *fence, uint32_t guards);

/* The listener of the process that last entered, which the caller owns; or -1. */
int fence_take_listener(const struct fence *fence);

#endif
