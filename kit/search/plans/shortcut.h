/* Following a script's lines makes a long computation many times slower. An adapter offers to stop,
 * by a choice at JOSTLE_SHORTCUT_SITE, and most runs take that. The others search what comes after
 * the computation. The caller serialises all calls. */
#ifndef JOSTLE_SHORTCUT_H
#define JOSTLE_SHORTCUT_H

#include "record/run.h"

/* Starts zeroed. */
struct shortcut {
    site_key site;         /* 0 until a run has offered it */
    uint64_t plans;        /* since then */
    uint64_t first_effort; /* of the first few runs that offered it */
    bool is_harmful;
};

bool site_is_shortcut(site_key site);

void shortcut_learn(struct shortcut *shortcut, const struct run_result *result);

/* Whether the next plan is to take it, at every place of `site`. */
bool shortcut_is_due(struct shortcut *shortcut);

#endif
