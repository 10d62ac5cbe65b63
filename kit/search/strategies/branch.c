/* Returns to rare behaviour and explores from there, after Go-Explore (Ecoffet and others, Nature
 * 2021), with reads-from edges as the behaviour, as in RFF (Wolff and others, ASPLOS 2024). A bug
 * that needs several unlikely steps then costs the sum of their odds, not the product.
 *
 * Invariant: a feature's cell has the schedule that reached it soonest, which leaves the most of
 * the run for what comes next. */
#include "search/history.h"

enum {
    /* Bound the memory. Features share counters and cells by their hashes. */
    CELLS = 1 << 11,
    COUNTERS = 1 << 15,
    /* Cells compared in one draw. Most features are common, so it takes several to meet a rare one.
     */
    RIVALS = 8,
    /* A branch may start this many steps before its feature, to try other ways of reaching it. */
    MAX_RETREAT = 512,
    /* It pays while a new feature has come within this many runs, plus half of all so far. */
    PATIENCE = 16,
    /* Counts are halved this often, before they reach their limit and all look alike. */
    AGEING_RUNS = 1 << 15
};

/* The best known way to one feature. */
struct cell {
    uint32_t counter; /* index in `hits` */
    uint32_t step;
    uint32_t tries;
    struct history *history; /* NULL while the cell is unused */
};

struct branch {
    uint64_t runs;
    uint64_t last_gain; /* the latest run to show a new feature */
    uint32_t used_count;
    uint16_t used[CELLS];
    uint16_t hits[COUNTERS]; /* by a hash of the feature */
    struct cell cells[CELLS];
};

static void *create(const struct search_settings *settings)
{
    (void)settings;
    return g_new0(struct branch, 1);
}

static void destroy(void *state)
{
    struct branch *branch = state;
    for (uint32_t i = 0; i < branch->used_count; i++)
        history_unref(branch->cells[branch->used[i]].history);
    g_free(branch);
}

static unsigned share(const void *state, const struct knowledge *knowledge)
{
    const struct branch *branch = state;
    if (branch->used_count == 0)
        return 0;
    const bool pays = branch->runs - branch->last_gain <= PATIENCE + branch->runs / 2;
    const unsigned later = pays ? SHARE_LARGE / 4 : SHARE_EVEN / 2;
    return MAX(knowledge->plans < SHALLOW_PLANS ? SHARE_SMALL : later,
               pays ? share_by_conflicts(knowledge) / BROAD_FRACTION : 0);
}

static uint64_t staleness(const struct branch *branch, const struct cell *cell)
{
    return ((uint64_t)branch->hits[cell->counter] + cell->tries) * cell->step;
}

static void plan(void *state, struct knowledge *knowledge, struct draft *draft)
{
    struct branch *branch = state;
    struct cell *best = NULL;
    for (int i = 0; i < RIVALS; i++) {
        struct cell *cell =
            &branch->cells[branch->used[random_below(&knowledge->random, branch->used_count)]];
        if (!best || staleness(branch, cell) < staleness(branch, best))
            best = cell;
    }
    best->tries++;
    const uint32_t step =
        best->step + 2 - random_log_uniform(&knowledge->random, MIN(best->step, MAX_RETREAT));
    history_replay(best->history, step - 1, draft);
    draft_picker(draft, knowledge, PICKER_SAMPLE);
    draft_skip_busy_sites(draft, knowledge);
    draft->picker.first_step = step;
    draft->picker.poisons = false; /* the history has that choice, if it was made */
}

static void offer(struct branch *branch, const struct feature *feature, struct history *history)
{
    const uint32_t counter = feature->hash % COUNTERS;
    struct cell *cell = &branch->cells[counter % CELLS];
    struct cell rival = {counter, (uint32_t)MIN(feature->step, INT32_MAX), 0, history};
    if (branch->hits[counter] == 0)
        branch->last_gain = branch->runs;
    if (branch->hits[counter] < UINT16_MAX)
        branch->hits[counter]++;
    if (!cell->history) {
        branch->used[branch->used_count++] = counter % CELLS;
    } else if (cell->counter == counter) {
        if (cell->step <= rival.step)
            return;
        rival.tries = cell->tries / 2;
    } else if (staleness(branch, cell) <= staleness(branch, &rival)) {
        return;
    }
    history_ref(history);
    history_unref(cell->history);
    *cell = rival;
}

static void learn(void *state, struct knowledge *knowledge, const struct lesson *lesson)
{
    struct branch *branch = state;
    (void)knowledge;
    uint64_t reach;
    struct history *history = history_new_start(lesson->result, &reach);
    for (uint32_t i = 0; i < lesson->analysis->feature_count; i++)
        if (lesson->analysis->features[i].step < reach)
            offer(branch, &lesson->analysis->features[i], history);
    history_unref(history);
    if (++branch->runs % AGEING_RUNS == 0)
        for (uint32_t i = 0; i < COUNTERS; i++)
            branch->hits[i] -= branch->hits[i] / 2;
}

STRATEGY(branch) = {
    .name = "branch",
    .create = create,
    .destroy = destroy,
    .share = share,
    .plan = plan,
    .learn = learn,
};
