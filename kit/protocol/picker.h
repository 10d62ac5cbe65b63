/* Settings of a picker: the part of a strategy that chooses inside the run. */
#ifndef JOSTLE_PICKER_H
#define JOSTLE_PICKER_H

#include <stdint.h>

enum picker_kind { PICKER_NONE, PICKER_STAGGER, PICKER_SAMPLE };

/* A picker's choices follow from its route: from each leg's step on, it draws from that leg's
 * seed. So a route that keeps the first legs of another repeats that run, and then branches. */
enum { MAX_LEGS = 12 };

struct route {
    uint32_t length;
    struct {
        uint32_t step; /* ascending, from 0 */
        uint32_t seed;
    } legs[MAX_LEGS];
};

struct picker_settings {
    uint32_t kind;
    struct route route;
};

/* SplitMix64. Any state is a good seed. */
static inline uint64_t random_next(uint64_t *state)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

/* From 0 to `bound` - 1, or 0 if `bound` is. */
static inline uint32_t random_below(uint64_t *state, uint32_t bound)
{
    return (uint32_t)((random_next(state) >> 32) * bound >> 32);
}

#endif
