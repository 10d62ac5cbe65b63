/* Gives a hot memory site a bounded share of a run's points. A thread's first hits, the site's
 * allowance, are all points. After that the gap between points grows with the hits, so ten million
 * make about three allowances of points. Allowances are given by their base-2 logarithm. */
#ifndef JOSTLE_THINNING_H
#define JOSTLE_THINNING_H

#include <stdint.h>

/* A hit takes about a nanosecond and a step about fifty. A busy thread must still reach points. */
enum { HITS_PER_STEP = 64, LONGEST_SKIP = 1 << 17 };

/* The fewer sites a module has armed, the more points each may take. */
static inline uint8_t thinning_allowance(uint64_t sites)
{
    if (sites <= 2048)
        return 8;
    return sites <= 16384 ? 6 : 4;
}

/* How many hits to pass over after that many. The gap is odd, so that it does not keep step with a
 * loop over a table whose size is a power of two. */
static inline uint32_t thinning_skip(uint64_t hits, unsigned allowance)
{
    const uint64_t skip = hits >> allowance ? (hits * 8 >> allowance) & ~1UL : 0;
    return skip < LONGEST_SKIP ? (uint32_t)skip : LONGEST_SKIP;
}

#endif
