/* Settings of a picker: the part of a strategy that chooses inside the run. */
#ifndef JOSTLE_PICKER_H
#define JOSTLE_PICKER_H

#include "operation.h"
#include "place.h"

enum picker_kind { PICKER_NONE, PICKER_STAGGER, PICKER_SAMPLE, PICKER_CHANCE };

/* A picker's choices follow from its route: from each leg's step on, it draws from that leg's
 * seed. So a route that keeps the first legs of another repeats that run, and then branches. */
enum { MAX_LEGS = 12 };

struct route {
    uint16_t length;
    uint16_t poisons; /* freed memory, which shows a use after free but hides ABA */
    struct {
        uint32_t step; /* ascending, from 0 */
        uint32_t seed;
    } legs[MAX_LEGS];
};

/* Sites by a hash of their address, whatever their aspects. */
struct site_set {
    uint64_t words[64];
};

static inline uint32_t site_set_bit(site_key site)
{
    return hash_mix(0, site_with_aspect(site, ASPECT_BEFORE)) % (8 * sizeof(struct site_set));
}

static inline void site_set_add(struct site_set *set, site_key site)
{
    set->words[site_set_bit(site) / 64] |= UINT64_C(1) << site_set_bit(site) % 64;
}

static inline bool site_set_has(const struct site_set *set, site_key site)
{
    return set->words[site_set_bit(site) / 64] >> site_set_bit(site) % 64 & 1;
}

static inline bool operation_is_plain(uint32_t operation)
{
    return operation == OP_LOAD || operation == OP_STORE;
}

struct picker_settings {
    uint32_t kind;
    struct route route;
    struct site_set quiet; /* loads and stores that have been seen, but never in a conflict */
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
