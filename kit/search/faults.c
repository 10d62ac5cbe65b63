/* Value choices: faults, which waiter wakes, what freed memory holds. Each run leaves a random
 * subset of the kinds out, as in swarm testing (Groce and others, ISSTA 2012), because one kind
 * can hide another. Half the runs add holds, since a fault often needs a late thread too.
 *
 * Invariant: the kinds lead in turn, however many places each has. */
#include "strategy.h"

struct faults {
    unsigned leader;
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
        const unsigned group = (previous - i) % GROUP_COUNT;
        if (group >= FIRST_VALUE_GROUP && group_has_faults(knowledge, group))
            return group;
    }
    return 0;
}

static unsigned share(const void *state, const struct knowledge *knowledge)
{
    (void)state;
    return next_group(knowledge, 0) ? 2 * SHARE_EVEN : 0;
}

static void plan(void *state, struct knowledge *knowledge, struct draft *draft)
{
    struct faults *faults = state;
    faults->leader = next_group(knowledge, faults->leader);
    draft_group_faults(draft, knowledge, faults->leader);
    if (!one_in(knowledge, 3))
        draft_random_faults(draft, knowledge, 2);
    if (one_in(knowledge, 2))
        draft_random_holds(draft, knowledge, 1 + random_below(&knowledge->random, 3));
}

const struct strategy faults_strategy = {
    .name = "faults", .create = create, .destroy = g_free, .share = share, .plan = plan};
