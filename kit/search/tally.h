/* Sets of hashes in fixed memory. Both start zeroed. The caller serialises all calls. */
#ifndef JOSTLE_TALLY_H
#define JOSTLE_TALLY_H

#include <stdbool.h>
#include <stdint.h>

/* Remembers about its latest 30,000 hashes. It forgets, but all but never invents. */
struct recent {
    uint32_t tags[1 << 13][4];
};

bool recent_has(const struct recent *recent, uint64_t hash);

/* True if the hash was not there. */
bool recent_add(struct recent *recent, uint64_t hash);

/* Counts distinct hashes to within about 2 % (HyperLogLog: Flajolet and others, 2007). */
struct distinct {
    uint8_t ranks[1 << 12];
};

void distinct_add(struct distinct *distinct, uint64_t hash);
uint64_t distinct_count(const struct distinct *distinct);

#endif
