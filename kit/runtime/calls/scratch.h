/* Room for what a blocked call must keep, when that is too much for a stack that may be a fiber's.
 * It lies in the run's shared memory, and so moves none of the target's addresses. For the thread
 * that has the turn, once the run has begun. */
#ifndef JOSTLE_SCRATCH_H
#define JOSTLE_SCRATCH_H

#include <stddef.h>

/* The caller owns the block, which is aligned for any type. These end the run if no room is left.
 */
void *scratch_take(size_t size);
void *scratch_copy(const void *original, size_t size);

/* Does nothing for NULL. */
void scratch_give_back(void *block);

#endif
