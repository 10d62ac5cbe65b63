/* Gives a hot memory site a bounded share of a run's points. A thread's first hits, the site's
 * allowance, are all points. After that the gap between points keeps doubling, so a billion hits
 * make about four allowances of points. Allowances are given by their base-2 logarithm. */
#ifndef JOSTLE_THINNING_H
#define JOSTLE_THINNING_H

#include <stdint.h>

enum {
    DOUBLINGS_PER_ALLOWANCE = 8,
    /* A million hits take about a millisecond, so a busy thread still reaches points often. */
    MAX_DOUBLINGS = 20
};

/* The fewer sites a module has armed, the more points each may take. */
static inline uint8_t thinning_allowance(uint64_t sites)
{
    if (sites <= 2048)
        return 8;
    return sites <= 16384 ? 6 : 4;
}

static inline uint32_t thinning_doublings(uint32_t points, uint8_t allowance)
{
    const uint32_t free_points = 1U << allowance;
    if (points < free_points)
        return 0;
    const uint64_t doublings =
        ((uint64_t)(points - free_points) * DOUBLINGS_PER_ALLOWANCE >> allowance) + 1;
    return doublings < MAX_DOUBLINGS ? (uint32_t)doublings : MAX_DOUBLINGS;
}

/* How many hits to pass over after a thread's `points`th point at a site. The gap is odd, so that
 * it does not keep step with a loop over a table whose size is a power of two. */
static inline uint32_t thinning_skip(uint32_t points, uint8_t allowance)
{
    const uint32_t doublings = thinning_doublings(points, allowance);
    return doublings ? 1U << doublings : 0;
}

/* About how many hits gave that many points. */
static inline uint64_t thinning_hits(uint32_t points, uint8_t allowance)
{
    const uint64_t per_doubling = (1U << allowance) / DOUBLINGS_PER_ALLOWANCE;
    const uint64_t until_longest = (1U << allowance) + per_doubling * MAX_DOUBLINGS;
    const uint64_t at_longest = points > until_longest ? points - until_longest : 0;
    return points + (per_doubling + at_longest) * thinning_skip(points, allowance);
}

#endif
