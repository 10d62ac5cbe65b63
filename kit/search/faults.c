/* Value choices: faults, which waiter wakes, what freed memory holds. Each run leaves a random
 * subset of the kinds out, as in swarm testing (Groce and others, ISSTA 2012), because one kind
 * can hide another. Half the runs add holds, since a fault often needs a late thread too.
 *
 * Invariant: the kinds lead in turn, however many places each has. */
#include "strategy.h"

struct faults {
    unsigned leader;
    uint64_t plans;
};

static void *create(const struct search_settings *settings)
{
    (void)settings;
    return g_new0(struct faults, 1);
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

/* A fault with a size is mostly a delay, which holds cover in part. Nothing else tries the others.
 */
static bool has_kinds(const struct knowledge *knowledge)
{
    for (unsigned group = ASPECT_TARGET; group < GROUP_COUNT; group++)
        if (group_has_faults(knowledge, group) &&
            profile_alternatives(knowledge->profile, group) <= FEW_VALUES)
            return true;
    return false;
}

static unsigned share(const void *state, const struct knowledge *knowledge)
{
    const struct faults *faults = state;
    if (!next_group(knowledge, 0))
        return 0;
    return faults->plans < SHALLOW_PLANS && has_kinds(knowledge) ? SHARE_LARGE * 3 / 4 : SHARE_EVEN;
}

static void plan(void *state, struct knowledge *knowledge, struct draft *draft)
{
    struct faults *faults = state;
    faults->plans++;
    faults->leader = next_group(knowledge, faults->leader);
    draft_group_faults(draft, knowledge, faults->leader);
    if (!one_in(knowledge, 6))
        draft_random_faults(draft, knowledge, 2);
    if (one_in(knowledge, 2))
        draft_random_holds(draft, knowledge, 1 + random_below(&knowledge->random, 3));
}

const struct strategy faults_strategy = {
    .name = "faults", .create = create, .destroy = g_free, .share = share, .plan = plan};
