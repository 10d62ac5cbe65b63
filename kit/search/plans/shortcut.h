/* Following a script's lines makes a long computation many times slower. An adapter offers to stop,
 * by a choice at JOSTLE_SHORTCUT_SITE, and quick runs take that. Full runs search what comes after
 * the computation. The caller serialises all calls. */
#ifndef JOSTLE_SHORTCUT_H
#define JOSTLE_SHORTCUT_H

#include "record/analysis.h"

/* Starts zeroed. */
struct shortcut {
    site_key site;        /* 0 until a run has offered it */
    uint64_t full_runs;   /* since then */
    uint64_t full_effort; /* of those */
    int64_t credit;       /* the work that quick runs may do before the next full one */
    struct site_set seen; /* the actions that quick runs have reached */
    bool is_harmful;
};

bool site_is_shortcut(site_key site);

void shortcut_learn_full(struct shortcut *shortcut, const struct run_result *result,
                         const struct analysis *analysis);
void shortcut_learn_quick(struct shortcut *shortcut, const struct run_result *result);

/* The site at which the next run is to take it, or 0 for a full run. */
site_key shortcut_next(const struct shortcut *shortcut);

#endif
