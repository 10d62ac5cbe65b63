/* The pairs of conflicting operations that might decide a failure, by how near they lie to where a
 * thread was stopped or failed. The ranking only chooses what to test. */
#ifndef JOSTLE_SUSPECTS_H
#define JOSTLE_SUSPECTS_H

#include "explain/evidence/evidence.h"

struct suspect {
    struct race race;
    uint64_t hold;    /* the step at which to stop the earlier thread */
    unsigned cost;    /* the lower, the likelier */
    bool is_cleared;  /* flipping it did not help */
    bool is_reversed; /* in the nearest run that passes */
};

struct suspects;

/* From the failing run, which is the finding's. */
struct suspects *suspects_new(struct finding *finding, struct evidence *evidence,
                              const struct run_result *result);
void suspects_free(struct suspects *suspects);

/* Learns from the evidence's nearest run, which is `nearest`: a pair that keeps its order there is
 * unlikely, and it has the pairs whose later side the failing run never reaches. */
void suspects_compare(struct suspects *suspects, const struct order *failing,
                      const struct run_result *nearest);

/* Of struct suspect, the likeliest first, and only one for each two lines. The array is theirs. */
GArray *suspects_ranked(struct suspects *suspects);

#endif
