/* The parts from which strategies put plans together.
 *
 * No plan uses OCCURRENCE_ANY. A correct retry loop that is disturbed on every turn may never end,
 * and that livelock would be of jostle's own making. */
#include "strategy.h"

enum {
    /* Faults in one run. More would seldom leave a program anything to get right. */
    MAX_BURST = 48,
    /* Faults with a size share a budget, so the first of a long burst leaves nothing for the rest.
     * Most of their bursts are this short. */
    SHORT_BURST = 2,
    LONG_BURST_ODDS = 4,
    /* Some bugs need one call to go wrong several times over, as a retry loop's do. */
    ONE_SITE_ODDS = 4,
    /* A hold applies to every thread more often where a crowd of threads reaches its site, since
     * holding one of them is then less likely to change anything. */
    CROWD = 4,
    CROWD_WIDENING_ODDS = 2,
    WIDENING_ODDS = 4,
    /* A site that a thread reaches fewer than four times is never counted as busy. */
    LEAST_BUSY_HEAT = 3,
    /* A run that switches in busy loops costs as much as ten others, so the cheap ones go first:
     * sites that are twice as busy are let in after each so many plans. */
    PLANS_PER_HEAT = 4,
    /* With this many conflicts, a run that changes many orders is worth as much as one reversal. */
    MANY_CONFLICTS = 34,
    /* A bug that such runs have not met by this plan is deep, and needs the aimed ones. */
    BROAD_PLANS = 256
};

/* A bug may need any two of the conflicts reversed, so it is their square that counts. */
unsigned share_by_conflicts(const struct knowledge *knowledge)
{
    const uint32_t pairs = knowledge->conflicts * knowledge->conflicts;
    const uint32_t share = 2 * SHARE_LARGE * pairs / (MANY_CONFLICTS * MANY_CONFLICTS);
    return knowledge->plans < BROAD_PLANS ? MIN(share, 8 * SHARE_LARGE) : 0;
}

bool draft_has(const struct draft *draft, guint count, const struct place *place)
{
    for (guint i = 0; i < count; i++) {
        const struct place *at = &g_array_index(draft->interventions, struct intervention, i).at;
        if (at->site == place->site && at->occurrence == place->occurrence &&
            (at->thread == place->thread || at->thread == THREAD_ANY))
            return true;
    }
    return false;
}

void draft_add(struct draft *draft, const struct intervention *intervention)
{
    if (!draft_has(draft, draft->interventions->len, &intervention->at))
        g_array_append_vals(draft->interventions, intervention, 1);
}

void draft_hold(struct draft *draft, struct place at, uint32_t rank)
{
    draft_add(draft, &(struct intervention){at, NOWHERE, ACTION_HOLD, rank});
}

void draft_value(struct draft *draft, struct place at, uint32_t value)
{
    draft_add(draft, &(struct intervention){at, NOWHERE, ACTION_VALUE, value});
}

void draft_picker(struct draft *draft, struct knowledge *knowledge, enum picker_kind kind)
{
    draft->picker.kind = kind;
    draft->picker.poisons = knowledge->plans == 0 || coin(knowledge);
    draft->picker.seed = (uint32_t)random_next(&knowledge->random);
    draft->picker.quiet = *profile_quiet(knowledge->profile);
}

/* Most of a program's steps are in a few busy loops, and a switch there only keeps threads from
 * meeting in the rare code between them. Nothing says where busy begins, so each order of magnitude
 * is tried as often as the others, once it has been let in. */
void draft_skip_busy_sites(struct draft *draft, struct knowledge *knowledge)
{
    const uint64_t affordable = LEAST_BUSY_HEAT - 1 + knowledge->plans / PLANS_PER_HEAT;
    const unsigned top =
        (unsigned)CLAMP(profile_top_heat(knowledge->profile), LEAST_BUSY_HEAT - 1, affordable);
    const unsigned heat =
        LEAST_BUSY_HEAT + random_below(&knowledge->random, top + 2 - LEAST_BUSY_HEAT);
    draft->picker.busy = *profile_hotter(knowledge->profile, heat);
}

static const struct known_site *draw_point(struct knowledge *knowledge)
{
    const bool calls = profile_size(knowledge->profile, GROUP_INSTRUCTIONS) == 0 ||
                       (profile_size(knowledge->profile, GROUP_CALLS) > 0 && coin(knowledge));
    return profile_draw_site(knowledge->profile, calls ? GROUP_CALLS : GROUP_INSTRUCTIONS,
                             &knowledge->random);
}

bool widen_place(struct knowledge *knowledge, struct place *place)
{
    const struct known_site *site = profile_find(knowledge->profile, place->site);
    if (!site || site->visitor_count < 2 ||
        !one_in(knowledge, site->visitor_count >= CROWD ? CROWD_WIDENING_ODDS : WIDENING_ODDS))
        return false;
    place->thread = THREAD_ANY;
    return true;
}

void draft_random_holds(struct draft *draft, struct knowledge *knowledge, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        const struct known_site *site = draw_point(knowledge);
        if (!site)
            return;
        struct place at = profile_draw_place(site, &knowledge->random);
        widen_place(knowledge, &at);
        draft_hold(draft, at, random_below(&knowledge->random, count));
    }
}

bool group_has_faults(const struct knowledge *knowledge, unsigned group)
{
    return profile_size(knowledge->profile, group) > 0 &&
           !group_is_among(group, knowledge->being_swept | knowledge->aimed);
}

/* A size may matter because it is the largest, because it lies in a window, or at any scale. */
uint32_t draw_value(struct knowledge *knowledge, uint32_t alternatives)
{
    const uint32_t most = alternatives - 1;
    switch (most <= FEW_VALUES ? 0 : random_below(&knowledge->random, 3)) {
    case 0:
        return 1 + random_below(&knowledge->random, most);
    case 1:
        return most;
    default:
        return random_log_uniform(&knowledge->random, most);
    }
}

static uint32_t draw_burst(struct knowledge *knowledge, const struct known_site *site,
                           uint64_t places)
{
    const uint32_t most = (uint32_t)MIN(places, MAX_BURST);
    if (site->alternatives > FEW_VALUES)
        return random_log_uniform(
            &knowledge->random, one_in(knowledge, LONG_BURST_ODDS) ? most : MIN(most, SHORT_BURST));
    /* Most faults are harmless, so one run can rule out many; but one may also hide the next. */
    return coin(knowledge) ? 1 + random_below(&knowledge->random, most)
                           : random_log_uniform(&knowledge->random, most);
}

void draft_group_faults(struct draft *draft, struct knowledge *knowledge, unsigned group)
{
    const struct known_site *site =
        profile_draw_site(knowledge->profile, group, &knowledge->random);
    const uint64_t places = profile_places(knowledge->profile, group);
    const uint32_t burst = draw_burst(knowledge, site, places);
    const bool one_site = one_in(knowledge, ONE_SITE_ODDS);
    for (uint32_t i = 0; i < burst; i++) {
        if (i > 0 && !one_site)
            site = profile_draw_site(knowledge->profile, group, &knowledge->random);
        const struct place at = profile_draw_place(site, &knowledge->random);
        draft_value(draft, at, draw_value(knowledge, site->alternatives));
    }
}

void draft_random_faults(struct draft *draft, struct knowledge *knowledge, uint32_t percent)
{
    for (unsigned group = FIRST_VALUE_GROUP; group < GROUP_COUNT; group++)
        if (group_has_faults(knowledge, group) && random_below(&knowledge->random, 100) < percent)
            draft_group_faults(draft, knowledge, group);
}
