/* Makes the threads of a Python or Ruby script take turns at many of its lines at once. Threads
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
    bool has_lines;
    uint64_t plans;
};

static void *create(const struct search_settings *settings)
{
    (void)settings;
    return g_new0(struct lockstep, 1);
}

static unsigned share(const void *state, const struct knowledge *knowledge)
{
    const struct lockstep *lockstep = state;
    (void)knowledge;
    if (!lockstep->has_lines)
        return 0;
    return lockstep->plans < EAGER_PLANS ? SHARE_LARGE : 2 * SHARE_EVEN;
}

/* Of the threads that are held, the first goes on when the others wait, so they take turns. */
static void plan(void *state, struct knowledge *knowledge, struct draft *draft)
{
    struct lockstep *lockstep = state;
    /* Sites are drawn with replacement, so it takes some times their number to get nearly all. */
    const unsigned draws = MIN(3 * profile_size(knowledge->profile, GROUP_CALLS), MOST_SITES);
    for (unsigned i = 0; i <= draws >> lockstep->plans % DENSITIES; i++) {
        const struct known_site *site =
            profile_draw_site(knowledge->profile, GROUP_CALLS, &knowledge->random);
        for (uint32_t occurrence = 1; site->operation == OP_LINE && occurrence <= MOST_OCCURRENCES;
             occurrence++)
            draft_hold(draft, (struct place){site->site, THREAD_ANY, occurrence}, 0);
    }
    lockstep->plans++;
}

static void learn(void *state, struct knowledge *knowledge, const struct lesson *lesson)
{
    struct lockstep *lockstep = state;
    const struct run_result *result = lesson->result;
    for (uint32_t i = 0; knowledge->plans < SHALLOW_PLANS && i < result->totals.visits; i++)
        lockstep->has_lines |= result->visits[i].operation == OP_LINE &&
                               profile_group(&result->visits[i]) == GROUP_CALLS;
}

STRATEGY(lockstep) = {
    .name = "lockstep",
    .precedence = PRECEDENCE_AIMED,
    .create = create,
    .destroy = g_free,
    .share = share,
    .plan = plan,
    .learn = learn,
};
