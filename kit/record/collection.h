/* What an analysis keeps of a run, in bounded memory: each conflict once, with the first and the
 * last of its best meetings, and each feature once. It belongs to one analyser. */
#ifndef JOSTLE_COLLECTION_H
#define JOSTLE_COLLECTION_H

#include "analysis.h"

enum { MAX_CONFLICTS = 1 << 9, MAX_FEATURES = 1 << 11 };

/* A meeting as positions in the log, which count from 1. `until` may be 0. */
struct pair {
    uint32_t hold;
    uint32_t until;
    enum guard guard;
    bool timed;
    bool reads; /* the earlier operation only does */
    bool closes_cycle;
};

struct collection {
    uint32_t conflict_count;
    uint32_t feature_count;
    uint16_t conflict_slots[2 * MAX_CONFLICTS]; /* indexes plus 1 */
    struct conflict conflicts[MAX_CONFLICTS];
    struct pair firsts[MAX_CONFLICTS];
    struct pair lasts[MAX_CONFLICTS];
    uint16_t feature_slots[2 * MAX_FEATURES];
    struct feature features[MAX_FEATURES];
};

void collection_clear(struct collection *collection);
void collect_conflict(struct collection *collection, site_key earlier, site_key later,
                      enum conflict_grade grade, struct pair pair);
void collect_feature(struct collection *collection, uint64_t hash, uint64_t step);

/* Gives the analysis its conflicts and features, which stay the collection's. */
void collection_finish(struct collection *collection, const struct run_result *result,
                       struct analysis *analysis);

#endif
