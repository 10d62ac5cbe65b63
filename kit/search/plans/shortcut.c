#include "shortcut.h"

#include <jostle.h>

enum {
    /* Enough for the first reversals, which find most races. */
    FIRST_FULL_RUNS = 10,
    /* But only as many as take a second or two between them. */
    FIRST_EFFORT = 1000000,
    /* After those, quick runs get this many times the work of full ones. It is the other way round
     * if they miss something that looks like a race. */
    QUICK_SHARE = 4,
    /* Lines that are followed take up to this many times as long. */
    SLOWDOWN = 20
};

/* See jostle_choose_at. */
bool site_is_shortcut(site_key site)
{
    return site_is_in_script(site) &&
           site_address(site) == site_address(hash_mix(hash_mix(0, JOSTLE_SHORTCUT_SITE), 0));
}

static bool hides_race(const struct shortcut *shortcut, const struct analysis *analysis)
{
    for (uint32_t i = 0; i < analysis->conflict_count; i++) {
        const struct conflict *conflict = &analysis->conflicts[i];
        if ((conflict->grade == GRADE_BARE || conflict->closes_cycle) &&
            site_is_action(conflict->earlier) && !site_set_has(&shortcut->seen, conflict->earlier))
            return true;
    }
    return false;
}

void shortcut_learn_full(struct shortcut *shortcut, const struct run_result *result,
                         const struct analysis *analysis)
{
    for (uint32_t i = 0; !shortcut->site && i < result->totals.visits; i++)
        if (site_is_shortcut(result->visits[i].site))
            shortcut->site = result->visits[i].site;
    if (!shortcut->site)
        return;
    const int64_t effort = (int64_t)result->totals.effort;
    shortcut->full_runs++;
    shortcut->full_effort += result->totals.effort;
    if (shortcut->full_runs >= FIRST_FULL_RUNS || shortcut->full_effort > FIRST_EFFORT)
        shortcut->credit +=
            hides_race(shortcut, analysis) ? effort / QUICK_SHARE : effort * QUICK_SHARE;
}

void shortcut_learn_quick(struct shortcut *shortcut, const struct run_result *result)
{
    /* What looked like a computation was waiting for another thread. */
    shortcut->is_harmful |= result->totals.runaways > 0;
    shortcut->credit -=
        (int64_t)(result->totals.effort + shortcut->full_effort / shortcut->full_runs / SLOWDOWN);
    for (uint32_t i = 0; i < result->totals.visits; i++)
        if (site_is_action(result->visits[i].site))
            site_set_add(&shortcut->seen, result->visits[i].site);
}

site_key shortcut_next(const struct shortcut *shortcut)
{
    return shortcut->credit > 0 && !shortcut->is_harmful ? shortcut->site : 0;
}
