/* Makes threads race with timeouts and timers. At a few points, a thread is delayed until just when
 * a deadline falls, and the run goes on in a changed order. Only the run knows when that is, so its
 * picker chooses: see kit/runtime/pickers/faults.c.
 *
 * Invariant: it plans only where a run has shown a deadline that a delay could reach. */
#include "delays.h"

enum {
    /* What it can find, it finds early. */
    EAGER_PLANS = 32,
    /* Most runs stagger the threads, which shows each step of a timeout's handling to the others.
     */
    SAMPLING_ODDS = 4
};

struct deadline {
    uint32_t most_choices; /* in one run, at which a deadline was in reach */
    uint64_t plans;
};

static void *create(const struct search_settings *settings)
{
    (void)settings;
    return g_new0(struct deadline, 1);
}

static unsigned share(const void *state, const struct knowledge *knowledge)
{
    const struct deadline *deadline = state;
    (void)knowledge;
    if (deadline->most_choices == 0)
        return 0;
    return deadline->plans < EAGER_PLANS ? 2 * SHARE_LARGE : SHARE_EVEN;
}

static void plan(void *state, struct knowledge *knowledge, struct draft *draft)
{
    struct deadline *deadline = state;
    deadline->plans++;
    draft_picker(draft, knowledge,
                 one_in(knowledge, SAMPLING_ODDS) ? PICKER_SAMPLE : PICKER_STAGGER);
    draft->picker.delays = knowledge->delaying;
    /* One delay can spoil the next, so most runs have one or two. */
    draft->picker.delay_odds = 1 + random_below(&knowledge->random, deadline->most_choices);
}

/* The end of a delay is a deadline too, but not one of the program's. */
static void learn(void *state, struct knowledge *knowledge, const struct lesson *lesson)
{
    struct deadline *deadline = state;
    if (knowledge->delaying && !delays_happened(knowledge, lesson->result))
        deadline->most_choices = MAX(deadline->most_choices, lesson->result->totals.timed_choices);
}

STRATEGY(deadline) = {
    .name = "deadline",
    .precedence = PRECEDENCE_AIMED,
    .create = create,
    .destroy = g_free,
    .share = share,
    .plan = plan,
    .learn = learn,
};
