/* Value choices: faults, which waiter wakes, what freed memory holds. Each run leaves a random
 * subset of the kinds out, as in swarm testing (Groce and others, ISSTA 2012), because one kind
 * can hide another. Most runs change the order too, since a fault often needs a late thread.
 * Some build on faults that led somewhere new, since what lies there needs them first.
 *
 * Invariant: the kinds lead in turn, however many places each has. */
#include "search/history.h"

enum { MAX_BASES = 16 };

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

/* A fault with a size is mostly a delay, which holds cover in part; the others have no stand-in. */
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
    unsigned sites = 0;
    for (unsigned group = FIRST_VALUE_GROUP; group < GROUP_COUNT; group++)
        sites += group_has_faults(knowledge, group) ? profile_size(knowledge->profile, group) : 0;
    if (sites == 0)
        return 0;
    const bool eager = faults->plans < SHALLOW_PLANS && has_kinds(knowledge);
    return CLAMP(sites, eager ? SHARE_LARGE * 3 / 4 : SHARE_EVEN, SHARE_LARGE);
}

/* A run's faults often share a budget, so those of the base may be made smaller. */
static void start_from_base(const struct faults *faults, struct knowledge *knowledge,
                            struct draft *draft)
{
    const uint32_t bases = (uint32_t)MIN(faults->base_count, MAX_BASES);
    history_replay(faults->bases[random_below(&knowledge->random, bases)], 0, draft);
    for (guint i = 0; i < draft->interventions->len; i++) {
        uint32_t *value = &g_array_index(draft->interventions, struct intervention, i).value;
        if (*value > FEW_VALUES && one_in(knowledge, 2))
            *value -= random_below(&knowledge->random, *value / 4 * 3);
    }
}

static void plan(void *state, struct knowledge *knowledge, struct draft *draft)
{
    struct faults *faults = state;
    faults->plans++;
    if (faults->base_count > 0 && one_in(knowledge, 3))
        start_from_base(faults, knowledge, draft);
    faults->leader = next_group(knowledge, faults->leader);
    draft_group_faults(draft, knowledge, faults->leader);
    if (!one_in(knowledge, 6))
        draft_random_faults(draft, knowledge, faults->plans <= SHALLOW_PLANS ? 75 : 50);
    const uint32_t order = random_below(&knowledge->random, 5);
    if (order < 2)
        draft_picker(draft, knowledge, PICKER_SAMPLE);
    else if (order == 2)
        draft_random_holds(draft, knowledge, 1 + random_below(&knowledge->random, 3));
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

const struct strategy faults_strategy = {"faults", create, destroy, share, plan, learn};
