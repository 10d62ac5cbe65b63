#include "shortcut.h"

#include <jostle.h>

enum {
    /* Enough for the first reversals, which find most races. */
    FIRST_FULL_RUNS = 8,
    /* But only as many as take a second or two between them. */
    FIRST_EFFORT = 1000000,
    /* A full run costs up to twenty of the others, so these add a fifth. */
    FULL_RUN_PERIOD = 100
};

/* See jostle_choose_at. */
bool site_is_shortcut(site_key site)
{
    return site_is_in_script(site) &&
           site_address(site) == site_address(hash_mix(hash_mix(0, JOSTLE_SHORTCUT_SITE), 0));
}

void shortcut_learn(struct shortcut *shortcut, const struct run_result *result)
{
    /* What looked like a computation was waiting for another thread. */
    shortcut->is_harmful |= shortcut->site && result->totals.runaways;
    for (uint32_t i = 0; !shortcut->site && i < result->totals.visits; i++)
        if (site_is_shortcut(result->visits[i].site))
            shortcut->site = result->visits[i].site;
    if (shortcut->site && shortcut->plans < FIRST_FULL_RUNS)
        shortcut->first_effort += result->totals.effort;
}

bool shortcut_is_due(struct shortcut *shortcut)
{
    return shortcut->site && !shortcut->is_harmful &&
           (++shortcut->plans > FIRST_FULL_RUNS || shortcut->first_effort > FIRST_EFFORT) &&
           shortcut->plans % FULL_RUN_PERIOD != 0;
}
