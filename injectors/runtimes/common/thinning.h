/* Gives a hot place in generated code a bounded share of a run's points. */
#ifndef JOSTLE_ADAPTER_THINNING_H
#define JOSTLE_ADAPTER_THINNING_H

#include <stdint.h>

enum {
    /* A thread's first 2^7 hits are all points. After that the gap grows with the hits, up to about
     * a millisecond's worth, so that a busy thread still uses up its turn. */
    FULL_HITS_LOG2 = 7,
    GAP_GROWTH = 8,
    LONGEST_GAP = 1 << 17
};

/* Counts a hit, and those that were passed over before it. Returns how many to pass over next. That
 * is even, so that points do not keep step with a table whose size is a power of two. */
static inline uint32_t thinning_gap(uint32_t *hits, uint32_t passed)
{
    if (*hits < (uint32_t)LONGEST_GAP << FULL_HITS_LOG2)
        *hits += 1 + passed;
    const uint32_t gap = *hits >> FULL_HITS_LOG2 ? (*hits * GAP_GROWTH >> FULL_HITS_LOG2) & ~1U : 0;
    return gap < LONGEST_GAP ? gap : LONGEST_GAP;
}

#endif
