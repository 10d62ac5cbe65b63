/* Samples whole interleavings with kit/runtime/pickers/sample.c, for bugs that need more
 * preemptions than a plan can guess.
 *
 * Invariant: it always has a new plan, and every order of the points has some chance. */
#include "search/strategy.h"

/* Some sharing shows only in the orders that the quiet set rules out, so a few runs ignore it. */
enum { UNRESTRICTED_ODDS = 8 };

static unsigned share(const void *state, const struct knowledge *knowledge)
{
    (void)state;
    return MAX(SHARE_EVEN, share_by_conflicts(knowledge) / BROAD_FRACTION);
}

static void plan(void *state, struct knowledge *knowledge, struct draft *draft)
{
    (void)state;
    draft_picker(draft, knowledge, PICKER_SAMPLE);
    if (one_in(knowledge, UNRESTRICTED_ODDS))
        draft->picker.quiet = (struct site_set){0};
    else
        draft_skip_busy_sites(draft, knowledge);
    draft_random_faults(draft, knowledge, FAULTS_FEW_PERCENT);
}

STRATEGY(sample) = {
    .name = "sample",
    .share = share,
    .plan = plan,
};
