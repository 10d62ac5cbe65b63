/* The opening run: kit/runtime/pickers/stagger.c shows each half-finished update to the other
 * threads, which needs no profile and so wastes no run on taking one.
 *
 * Invariant: it opens the search, and after that only comes back with holds and faults added. */
#include "search/strategy.h"

static unsigned share(const void *state, const struct knowledge *knowledge)
{
    (void)state;
    return knowledge->plans == 0 ? SHARE_LARGE : SHARE_SMALL;
}

static void plan(void *state, struct knowledge *knowledge, struct draft *draft)
{
    (void)state;
    draft_picker(draft, knowledge, PICKER_STAGGER);
    /* Later runs know where faults can go, and plan them. This one has only those that the user
     * asked for, since a spurious wakeup would hide a lost one. */
    if (knowledge->plans == 0)
        draft->picker.faults = knowledge->opening;
    draft_random_holds(draft, knowledge, 1);
    draft_random_faults(draft, knowledge, FAULTS_HALF_PERCENT);
}

STRATEGY(stagger) = {
    .name = "stagger",
    .precedence = PRECEDENCE_OPENING,
    .share = share,
    .plan = plan,
};
