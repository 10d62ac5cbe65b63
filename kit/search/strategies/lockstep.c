/* Makes the threads of a Python or Ruby script take turns at many of its lines at once. Their races
 * lie between lines, where nothing but the end of a time slice lets another thread in; and threads
 * that run one function side by side, a line each, meet most of its races in a single run.
 *
 * Invariant: only a line's first few occurrences in a thread are chosen, so every loop gets on. */
#include "search/strategy.h"

enum {
    /* Enough for a test and the code under it; with more, each plan takes a sample. */
    MOST_SITES = 96,
    MOST_OCCURRENCES = 3,
    /* A plan takes all of the lines, or a half, a quarter or an eighth, since one switch can undo
     * what another has brought about. */
    DENSITIES = 4,
    /* What it can find, it finds early. */
    EAGER_PLANS = 16
};

struct lockstep {
    uint32_t injectors;
    uint64_t plans;
};

static void *create(const struct search_settings *settings)
{
    struct lockstep *lockstep = g_new0(struct lockstep, 1);
    lockstep->injectors = settings->switching_injectors;
    return lockstep;
}

static unsigned group_of(const struct lockstep *lockstep)
{
    return ASPECT_INJECTOR + (unsigned)__builtin_ctz(lockstep->injectors);
}

static unsigned share(const void *state, const struct knowledge *knowledge)
{
    const struct lockstep *lockstep = state;
    if (!lockstep->injectors || !group_has_faults(knowledge, group_of(lockstep)))
        return 0;
    return lockstep->plans < EAGER_PLANS ? 2 * SHARE_LARGE : 2 * SHARE_EVEN;
}

/* Python's choices count the instructions into the line, and then do so again for switches after
 * which the thread goes last. The first of each half switches as soon as Python allows. */
static uint32_t draw_switch(struct knowledge *knowledge, uint32_t alternatives)
{
    return coin(knowledge) ? 1 : 1 + (alternatives - 1) / 2;
}

static void plan(void *state, struct knowledge *knowledge, struct draft *draft)
{
    struct lockstep *lockstep = state;
    const unsigned group = group_of(lockstep);
    /* Sites are drawn with replacement, so it takes some times their number to get nearly all. */
    const unsigned draws = MIN(3 * profile_size(knowledge->profile, group), MOST_SITES);
    for (unsigned i = 0; i <= draws >> lockstep->plans % DENSITIES; i++) {
        const struct known_site *site =
            profile_draw_site(knowledge->profile, group, &knowledge->random);
        const uint32_t value = draw_switch(knowledge, site->alternatives);
        for (uint32_t occurrence = 1; occurrence <= MOST_OCCURRENCES; occurrence++)
            draft_value(draft, (struct place){site->site, THREAD_ANY, occurrence}, value);
    }
    lockstep->plans++;
}

STRATEGY(lockstep) = {
    .name = "lockstep",
    .precedence = PRECEDENCE_AIMED,
    .create = create,
    .destroy = g_free,
    .share = share,
    .plan = plan,
};
