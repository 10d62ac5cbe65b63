/* Samples whole interleavings with kit/runtime/pickers/sample.c, for bugs that need more
 * preemptions than a plan can guess.
 *
 * Invariant: it always has a new plan, and every order of the points has some chance. */
#include "search/strategy.h"

static unsigned share(const void *state, const struct knowledge *knowledge)
{
    (void)state;
    (void)knowledge;
    return SHARE_EVEN;
}

static void plan(void *state, struct knowledge *knowledge, struct draft *draft)
{
    (void)state;
    draft_picker(draft, knowledge, PICKER_SAMPLE);
    /* Some sharing shows only in the orders that the quiet set rules out. */
    if (one_in(knowledge, 8)) {
        draft->picker.quiet = (struct site_set){0};
        draft->quiet_version = UINT32_MAX;
    }
    draft_random_faults(draft, knowledge, 33);
}

const struct strategy sample_strategy = {.name = "sample", .share = share, .plan = plan};
