/* Tries a fault that has thousands of sizes, such as a stall, at its largest. A bug that
 * needs time to pass in one short window is otherwise a rare draw of both place and size.
 *
 * Invariant: each thread's first two and last occurrences at each such site of the undisturbed run
 * are tried in rounds, the least visited sites first. The window may need another thread to be in
 * it too, so the first round holds every thread at that site. The second keeps the default order,
 * and the rest draw one. */
#include "search/strategy.h"

enum {
    /* It has a large share for this many rounds, which gives each place a few orders of threads,
     * but for no more than this many plans where there are very many places. */
    EAGER_ROUNDS = 8,
    EAGER_PLANS = 1024,
    /* A user who names the fault suspects it, so then it has most of the runs for this many. */
    NAMED_ROUNDS = 2,
    /* Occurrences at which each thread is held in the first round; see OCCURRENCE_ANY in draft.c.
     */
    TURNS_HELD = 8
};

struct trial {
    struct place at;
    uint32_t value;
    uint32_t rank; /* the least goes first */
};

struct longest {
    bool asked; /* for the undisturbed run */
    bool is_named;
    GArray *trials;
    guint next;
};

static void *create(const struct search_settings *settings)
{
    (void)settings;
    return g_new0(struct longest, 1);
}

static void destroy(void *state)
{
    g_clear_pointer(&((struct longest *)state)->trials, g_array_unref);
    g_free(state);
}

static unsigned share(const void *state, const struct knowledge *knowledge)
{
    const struct longest *longest = state;
    if (longest->is_named && longest->next < MIN(EAGER_PLANS, NAMED_ROUNDS * longest->trials->len))
        return 8 * SHARE_LARGE;
    if (longest->trials && longest->trials->len > 0)
        return longest->next < MIN(EAGER_PLANS, EAGER_ROUNDS * longest->trials->len)
                   ? SHARE_LARGE / 2
                   : SHARE_SMALL;
    for (unsigned group = ASPECT_INJECTOR; !longest->asked && group < GROUP_COUNT; group++)
        if (group_has_faults(knowledge, group) &&
            profile_alternatives(knowledge->profile, group) > MANY_SIZES)
            return group_is_among(group, knowledge->named) ? SHARE_LARGE : SHARE_EVEN;
    return 0;
}

static void plan(void *state, struct knowledge *knowledge, struct draft *draft)
{
    struct longest *longest = state;
    if (!longest->asked) {
        longest->asked = draft->essential = true;
        return;
    }
    const guint count = longest->trials->len, index = longest->next++;
    const struct trial *trial = &g_array_index(longest->trials, struct trial, index % count);
    draft_value(draft, trial->at, trial->value);
    const site_key point = site_with_aspect(trial->at.site, ASPECT_BEFORE);
    for (uint32_t turn = 1; index < count && turn <= TURNS_HELD; turn++)
        draft_hold(draft, (struct place){point, THREAD_ANY, turn}, 0);
    if (index >= 2 * count)
        draft_picker(draft, knowledge, PICKER_SAMPLE);
}

static int compare_ranks(const void *a, const void *b)
{
    const uint32_t left = ((const struct trial *)a)->rank, right = ((const struct trial *)b)->rank;
    return (left > right) - (left < right);
}

static void add_trials(GArray *trials, const struct visit *visit, uint32_t thread)
{
    for (uint32_t nth = 1; nth <= MIN(visit->count, 3); nth++) {
        const struct trial trial = {{visit->site, thread, nth < 3 ? nth : visit->count},
                                    visit->alternatives - 1,
                                    nth * g_bit_storage(visit->count)};
        g_array_append_val(trials, trial);
    }
}

static void learn(void *state, struct knowledge *knowledge, const struct lesson *lesson)
{
    struct longest *longest = state;
    const struct run_result *result = lesson->result;
    if (longest->trials || (!lesson->own && result->totals.fired > 0))
        return;
    longest->asked = true;
    longest->trials = g_array_new(FALSE, FALSE, sizeof(struct trial));
    for (const struct visit *visit = result->visits; visit < result->visits + result->totals.visits;
         visit++)
        if (site_aspect(visit->site) >= ASPECT_INJECTOR && visit->alternatives > MANY_SIZES) {
            add_trials(longest->trials, visit, result->threads[visit->thread].id);
            longest->is_named |= group_is_among(site_aspect(visit->site), knowledge->named);
        }
    g_array_sort(longest->trials, compare_ranks);
}

STRATEGY(longest) = {
    .name = "longest",
    .create = create,
    .destroy = destroy,
    .share = share,
    .plan = plan,
    .learn = learn,
};
