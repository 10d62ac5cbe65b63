/* Tries choices one at a time, each alone in the undisturbed run. Two strategies do so:
 *
 * `sweep` fails call N, then call N + 1, until none is left, as SQLite's out-of-memory tests do.
 * `shallow` holds one thread at one place: a preemption bound of 1 (Musuvathi and Qadeer, PLDI
 * 2007).
 *
 * Invariant: the undisturbed run is tried, and then each choice that it offers, exactly once. */
#include "search/choice_queue.h"
#include "search/strategy.h"

struct sweep {
    enum { SWEEP_UNPLANNED, SWEEP_PROFILING, SWEEP_TRYING } stage;
    uint32_t injectors; /* 0 for `shallow` */
    struct choice_queue queue;
};

static void *create_sweep(const struct search_settings *settings)
{
    struct sweep *sweep = g_new0(struct sweep, 1);
    sweep->stage = settings->sweep_injectors ? SWEEP_UNPLANNED : SWEEP_TRYING;
    sweep->injectors = settings->sweep_injectors;
    return sweep;
}

static void *create_shallow(const struct search_settings *settings)
{
    (void)settings;
    return g_new0(struct sweep, 1);
}

static void destroy(void *state)
{
    struct sweep *sweep = state;
    choice_queue_clear(&sweep->queue);
    g_free(sweep);
}

static unsigned share(const void *state, const struct knowledge *knowledge)
{
    (void)knowledge;
    const struct sweep *sweep = state;
    if (sweep->stage != SWEEP_UNPLANNED && choice_queue_is_empty(&sweep->queue))
        return 0;
    if (sweep->injectors)
        return SHARE_URGENT;
    /* Even a short search should try the undisturbed run. */
    return sweep->stage == SWEEP_UNPLANNED ? SHARE_EVEN : SHARE_SMALL;
}

static void plan(void *state, struct knowledge *knowledge, struct draft *draft)
{
    (void)knowledge;
    struct sweep *sweep = state;
    if (sweep->stage == SWEEP_UNPLANNED) {
        sweep->stage = SWEEP_PROFILING;
        draft->essential = true;
        return;
    }
    uint32_t value;
    const struct place at = choice_queue_next(&sweep->queue, &value);
    if (sweep->injectors)
        draft_value(draft, at, value);
    else
        draft_hold(draft, at, 0);
}

/* How many ways there are to disturb each occurrence of the visit. */
static uint32_t ways(const struct sweep *sweep, const struct visit *visit)
{
    const unsigned group = profile_group(visit);
    if (!sweep->injectors)
        return group < FIRST_VALUE_GROUP;
    return group_is_among(group, sweep->injectors) ? visit->alternatives - 1 : 0;
}

static void learn(void *state, struct knowledge *knowledge, const struct lesson *lesson)
{
    struct sweep *sweep = state;
    const struct run_result *result = lesson->result;
    if (lesson->own && sweep->stage == SWEEP_PROFILING) {
        for (uint32_t i = 0; i < result->totals.visits; i++)
            if (ways(sweep, &result->visits[i]) > 0)
                choice_queue_add(&sweep->queue, result, &result->visits[i],
                                 ways(sweep, &result->visits[i]));
        sweep->stage = SWEEP_TRYING;
    }
    if (sweep->injectors) {
        knowledge->swept = sweep->stage == SWEEP_TRYING && choice_queue_is_empty(&sweep->queue);
        knowledge->being_swept = knowledge->swept ? 0 : sweep->injectors;
    }
}

STRATEGY(sweep) = {
    .name = "sweep",
    .precedence = PRECEDENCE_SWEEP,
    .create = create_sweep,
    .destroy = destroy,
    .share = share,
    .plan = plan,
    .learn = learn,
};

STRATEGY(shallow) = {
    .name = "shallow",
    .precedence = PRECEDENCE_UNDISTURBED,
    .create = create_shallow,
    .destroy = destroy,
    .share = share,
    .plan = plan,
    .learn = learn,
};
