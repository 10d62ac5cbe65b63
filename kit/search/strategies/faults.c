/* Value choices: faults, which waiter wakes, what freed memory holds. Each run leaves a random
 * subset of the kinds out, as in swarm testing (Groce and others, ISSTA 2012), because one kind
 * can hide another. Most runs change the order too, since a fault often needs a late thread.
 * Some build on faults that led somewhere new, since what lies there needs them first.
 *
 * Invariant: the kinds lead in turn, however many places each has. */
#include "search/history.h"

enum {
    /* Few runs lead somewhere new, and the latest have gone the deepest. */
    MAX_BASES = 16,
    /* Most plans start afresh, since most bugs need only one fault. */
    BASE_ODDS = 3,
    /* Now and then a kind of fault runs alone, in case any other hides it. */
    ALONE_ODDS = 6,
    /* Of five plans, two sample the order, one adds a few holds, and two keep the default order,
     * which gives the shortest schedule if the fault alone is enough. */
    ORDERS = 5,
    SAMPLED_ORDERS = 2,
    MOST_HOLDS = 3
};

struct faults {
    unsigned leader;
    uint64_t plans;
    uint64_t base_count;
    struct history *bases[MAX_BASES]; /* the latest runs whose faults led somewhere new */
};

static void *create(const struct search_settings *settings)
{
    (void)settings;
    return g_new0(struct faults, 1);
}

static void destroy(void *state)
{
    struct faults *faults = state;
    for (size_t i = 0; i < MAX_BASES; i++)
        history_unref(faults->bases[i]);
    g_free(faults);
}

/* Counts down, so that injectors come before the runtime's own choices. 0 if there is none. */
static unsigned next_group(const struct knowledge *knowledge, unsigned previous)
{
    for (unsigned i = 1; i <= GROUP_COUNT; i++) {
        const unsigned group = (previous + GROUP_COUNT - i) % GROUP_COUNT;
        if (group >= FIRST_VALUE_GROUP && group_has_faults(knowledge, group))
            return group;
    }
    return 0;
}

/* Whether some fault comes in kinds, not sizes. A fault with a size is mostly a delay, and holds do
 * part of its job. Nothing else tries these, so they get more of the early runs. */
static bool has_kinds(const struct knowledge *knowledge, bool only_named)
{
    for (unsigned group = ASPECT_TARGET; group < GROUP_COUNT; group++)
        if (group_has_faults(knowledge, group) &&
            (!only_named || group_is_among(group, knowledge->named)) &&
            profile_alternatives(knowledge->profile, group) <= FEW_VALUES)
            return true;
    return false;
}

static unsigned share(const void *state, const struct knowledge *knowledge)
{
    const struct faults *faults = state;
    unsigned sites = 0;
    for (unsigned group = FIRST_VALUE_GROUP; group < GROUP_COUNT; group++)
        sites += group_has_faults(knowledge, group) ? profile_size(knowledge->profile, group) : 0;
    if (sites == 0)
        return 0;
    /* A user who names a fault suspects it. */
    if (faults->plans < SHALLOW_PLANS && has_kinds(knowledge, true))
        return 6 * SHARE_LARGE;
    const bool eager = faults->plans < SHALLOW_PLANS && has_kinds(knowledge, false);
    return CLAMP(sites, eager ? SHARE_LARGE * 3 / 4 : SHARE_EVEN, SHARE_LARGE);
}

/* A run's faults often share a budget, so those of the base may be cut, by up to three
 * quarters, to leave some for new ones. */
static void start_from_base(const struct faults *faults, struct knowledge *knowledge,
                            struct draft *draft)
{
    const uint32_t bases = (uint32_t)MIN(faults->base_count, MAX_BASES);
    history_replay(faults->bases[random_below(&knowledge->random, bases)], 0, draft);
    for (guint i = 0; i < draft->interventions->len; i++) {
        uint32_t *value = &g_array_index(draft->interventions, struct intervention, i).value;
        if (*value > FEW_VALUES && coin(knowledge))
            *value -= random_below(&knowledge->random, *value / 4 * 3);
    }
}

static void plan(void *state, struct knowledge *knowledge, struct draft *draft)
{
    struct faults *faults = state;
    faults->plans++;
    if (faults->base_count > 0 && one_in(knowledge, BASE_ODDS))
        start_from_base(faults, knowledge, draft);
    faults->leader = next_group(knowledge, faults->leader);
    draft_group_faults(draft, knowledge, faults->leader);
    if (!one_in(knowledge, ALONE_ODDS))
        draft_random_faults(draft, knowledge,
                            faults->plans <= SHALLOW_PLANS ? FAULTS_MOST_PERCENT
                                                           : FAULTS_HALF_PERCENT);
    const uint32_t order = random_below(&knowledge->random, ORDERS);
    if (order < SAMPLED_ORDERS)
        draft_picker(draft, knowledge, PICKER_SAMPLE);
    else if (order == SAMPLED_ORDERS)
        draft_random_holds(draft, knowledge, 1 + random_below(&knowledge->random, MOST_HOLDS));
}

static void learn(void *state, struct knowledge *knowledge, const struct lesson *lesson)
{
    (void)knowledge;
    struct faults *faults = state;
    if (!lesson->own || !lesson->reached_more)
        return;
    struct history **slot = &faults->bases[faults->base_count++ % MAX_BASES];
    history_unref(*slot);
    *slot = history_new(lesson->result);
}

STRATEGY(faults) = {
    .name = "faults",
    .create = create,
    .destroy = destroy,
    .share = share,
    .plan = plan,
    .learn = learn,
};
