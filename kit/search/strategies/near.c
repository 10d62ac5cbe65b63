/* Searches around a schedule that failed on another build. A change to the program shifts
 * occurrences and removes sites, so the schedule passing proves little by itself.
 *
 * Invariant: the schedule is tried as it is first; later plans keep most of it. */
#include "search/strategy.h"

enum {
    /* If this many variations do not fail, the bug is gone or has moved too far for this to help.
     */
    EAGER_PLANS = 200,
    /* On average a plan varies one intervention. One plan in this many also drops one. */
    DROP_ODDS = 4,
    /* New code may have put a new step between two of the old ones. */
    MOST_NEW_HOLDS = 2
};

struct near {
    GArray *schedule; /* or NULL */
    uint64_t plans;
};

static void *create(const struct search_settings *settings)
{
    struct near *near = g_new0(struct near, 1);
    if (settings->near)
        near->schedule = g_array_copy((GArray *)settings->near);
    return near;
}

static void destroy(void *state)
{
    struct near *near = state;
    g_clear_pointer(&near->schedule, g_array_unref);
    g_free(near);
}

static unsigned share(const void *state, const struct knowledge *knowledge)
{
    (void)knowledge;
    const struct near *near = state;
    if (!near->schedule)
        return 0;
    return near->plans < EAGER_PLANS ? 2 * SHARE_LARGE : SHARE_EVEN;
}

/* As likely as each other: one occurrence later, one earlier, another place at the site, or another
 * end or value. */
static void vary(struct intervention *intervention, struct knowledge *knowledge)
{
    const struct known_site *site = profile_find(knowledge->profile, intervention->at.site);
    switch (random_below(&knowledge->random, 4)) {
    case 0:
        intervention->at.occurrence++;
        break;
    case 1:
        intervention->at.occurrence -= intervention->at.occurrence > 1;
        break;
    case 2:
        if (site)
            intervention->at = profile_draw_place(site, &knowledge->random);
        break;
    default:
        intervention->until = NOWHERE;
        if (site && intervention->action == ACTION_VALUE && site->alternatives > 1)
            intervention->value = draw_value(knowledge, site->alternatives);
    }
}

static void plan(void *state, struct knowledge *knowledge, struct draft *draft)
{
    struct near *near = state;
    const guint length = near->schedule->len;
    const bool first = near->plans++ == 0;
    for (guint i = 0; i < length; i++) {
        struct intervention intervention = g_array_index(near->schedule, struct intervention, i);
        if (!first && one_in(knowledge, DROP_ODDS * length))
            continue;
        if (!first && one_in(knowledge, length + 1))
            vary(&intervention, knowledge);
        g_array_append_val(draft->interventions, intervention);
    }
    if (!first)
        draft_random_holds(draft, knowledge, random_below(&knowledge->random, MOST_NEW_HOLDS + 1));
}

STRATEGY(near) = {
    .name = "near",
    .precedence = PRECEDENCE_SAVED,
    .create = create,
    .destroy = destroy,
    .share = share,
    .plan = plan,
};
