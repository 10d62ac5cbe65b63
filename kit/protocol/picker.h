/* Settings of a picker: the part of a strategy that chooses inside the run. */
#ifndef JOSTLE_PICKER_H
#define JOSTLE_PICKER_H

#include "operation.h"
#include "place.h"

/* Up to this many values of a choice are kinds of fault; more are sizes. */
enum { FEW_VALUES = 8 };

/* A picker may make a fault at each of a site's first so many occurrences, and then at ever fewer.
 */
enum { FAULTED_OCCURRENCES = 4 };

enum picker_kind { PICKER_NONE, PICKER_STAGGER, PICKER_SAMPLE, PICKER_CHANCE, PICKER_LINGER };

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

/* What stands for `site` in a set that is to tell the aspects of one address apart. */
static inline site_key site_of_one_aspect(site_key site)
{
    return site ^ (uint64_t)site_aspect(site) << 32;
}

static inline bool operation_is_plain(uint32_t operation)
{
    return operation == OP_LOAD || operation == OP_STORE;
}

struct picker_settings {
    uint32_t kind;
    uint32_t seed;
    uint64_t first_step; /* PICKER_SAMPLE leaves the run to the plan until this many events */
    uint32_t faults; /* a bit for each injector whose kinds of fault the picker tries by itself */
    uint32_t delays; /* the same, for those whose values are milliseconds of delay */
    uint32_t delay_odds;   /* it tries a delay at one choice in this many */
    bool poisons;          /* freed memory, which shows a use after free but hides ABA */
    struct site_set quiet; /* loads and stores that have been seen, but never in a conflict */
    union {
        struct site_set busy; /* sites of any kind at which PICKER_SAMPLE is not to preempt */
        struct site_set held; /* those at which PICKER_LINGER holds, by site_of_one_aspect */
    };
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
