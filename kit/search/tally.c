#include "tally.h"

#include "protocol/picker.h"

#include <glib.h>
#include <math.h>
#include <string.h>

/* Callers' hashes may be weak in some bits. */
static uint64_t scramble(uint64_t hash)
{
    return random_next(&hash);
}

static uint32_t tag_of(uint64_t bits)
{
    return (uint32_t)(bits >> 32) | 1;
}

bool recent_has(const struct recent *recent, uint64_t hash)
{
    const uint64_t bits = scramble(hash);
    const uint32_t *tags = recent->tags[bits % G_N_ELEMENTS(recent->tags)];
    const uint32_t tag = tag_of(bits);
    return tags[0] == tag || tags[1] == tag || tags[2] == tag || tags[3] == tag;
}

bool recent_add(struct recent *recent, uint64_t hash)
{
    if (recent_has(recent, hash))
        return false;
    const uint64_t bits = scramble(hash);
    uint32_t *tags = recent->tags[bits % G_N_ELEMENTS(recent->tags)];
    memmove(tags + 1, tags, sizeof recent->tags[0] - sizeof *tags);
    tags[0] = tag_of(bits);
    return true;
}

void distinct_add(struct distinct *distinct, uint64_t hash)
{
    const uint64_t bits = scramble(hash);
    uint8_t *rank = &distinct->ranks[bits % G_N_ELEMENTS(distinct->ranks)];
    *rank = MAX(*rank, (uint8_t)(__builtin_clzll(bits | G_N_ELEMENTS(distinct->ranks)) + 1));
}

uint64_t distinct_count(const struct distinct *distinct)
{
    const double size = G_N_ELEMENTS(distinct->ranks);
    double sum = 0;
    unsigned empty = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(distinct->ranks); i++) {
        sum += 1 / (double)(UINT64_C(1) << distinct->ranks[i]);
        empty += distinct->ranks[i] == 0;
    }
    const double estimate = 0.7213 * size * size / sum;
    /* Few hashes are counted better by how many buckets they left empty. */
    return (uint64_t)((estimate <= 2.5 * size && empty ? size * log(size / empty) : estimate) +
                      0.5);
}
