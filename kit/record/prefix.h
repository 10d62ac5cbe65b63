/* The start of the undisturbed run, which all runs from one snapshot share. It is read-only once
 * made, so any thread may use it. */
#ifndef JOSTLE_PREFIX_H
#define JOSTLE_PREFIX_H

#include "run.h"

struct prefix {
    const struct arming *arming; /* only to compare */
    uint64_t steps;
    uint64_t effort;
    bool had_choice;
    uint32_t visit_count;
    struct visit *visits; /* a run from the snapshot has these first, with the same indexes */
    GHashTable *places;   /* prefix.c's own */
};

/* From a run that stopped there, with the choice at the visit `open` not yet made. That may be
 * INDEX_NONE. */
struct prefix *prefix_new(const struct run_result *result, uint32_t open);
void prefix_free(struct prefix *prefix);

/* How often the thread with this id reached the site; for THREAD_ANY, the most that any did. */
uint32_t prefix_count(const struct prefix *prefix, site_key site, uint32_t thread);

/* Whether a run with this plan would start with the prefix, wherever it was started from. */
bool prefix_suits(const struct prefix *prefix, const struct run_plan *plan);

#endif
