/* A few holds at random places, after PCT (Burckhardt and others, ASPLOS 2010): most bugs need
 * only a few threads delayed, each at one point. The points are drawn by site and then by
 * occurrence, so the odds of a rare site do not fall with the length of the run.
 *
 * Invariant: every contested place that a run has shown can be drawn, with or without a log. */
#include "search/strategy.h"

/* Studies of real bugs find that nearly all need three orderings or fewer (Lu and others, ASPLOS
 * 2008). Some plans have more holds, because in a long run most holds land where they do nothing.
 */
enum { USUAL_DEPTH = 3, MAX_DEPTH = 16, DEEP_ODDS = 3 };

static unsigned share(const void *state, const struct knowledge *knowledge)
{
    (void)state;
    const unsigned sites = profile_size(knowledge->profile, GROUP_CALLS) +
                           profile_size(knowledge->profile, GROUP_INSTRUCTIONS);
    return sites > 0 ? SHARE_EVEN / 2 : 0;
}

static void plan(void *state, struct knowledge *knowledge, struct draft *draft)
{
    (void)state;
    const uint32_t depth = one_in(knowledge, DEEP_ODDS) ? MAX_DEPTH : USUAL_DEPTH;
    draft_random_holds(draft, knowledge, 1 + random_below(&knowledge->random, depth));
    draft_random_faults(draft, knowledge, FAULTS_FEW_PERCENT);
}

STRATEGY(holds) = {
    .name = "holds",
    .share = share,
    .plan = plan,
};
