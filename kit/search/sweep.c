/* Fails call N, then call N + 1, until none is left, as SQLite's out-of-memory tests do.
 *
 * Invariant: each value of each choice that a sweeping injector offers in the undisturbed run is
 * tried once, alone. Every site has its first occurrence tried before any has its second. */
#include "strategy.h"

struct row {
    struct place last; /* the thread's last occurrence at the site */
    uint32_t alternatives;
};

struct sweep {
    enum { SWEEP_UNPLANNED, SWEEP_PROFILING, SWEEP_TRYING } stage;
    uint32_t injectors;
    GArray *rows; /* of struct row, for those with occurrences left */
    guint row;
    guint kept; /* rows before `row` that go on to the next occurrence, moved to the front */
    uint32_t occurrence;
    uint32_t value;
};

static void *create(const struct search_settings *settings)
{
    struct sweep *sweep = g_new0(struct sweep, 1);
    sweep->stage = settings->sweep_injectors ? SWEEP_UNPLANNED : SWEEP_TRYING;
    sweep->injectors = settings->sweep_injectors;
    sweep->rows = g_array_new(FALSE, FALSE, sizeof(struct row));
    sweep->occurrence = sweep->value = 1;
    return sweep;
}

static void destroy(void *state)
{
    struct sweep *sweep = state;
    g_array_unref(sweep->rows);
    g_free(sweep);
}

static unsigned share(const void *state, const struct knowledge *knowledge)
{
    (void)knowledge;
    const struct sweep *sweep = state;
    return sweep->stage == SWEEP_UNPLANNED || sweep->rows->len > 0 ? SHARE_URGENT : 0;
}

static void step(struct sweep *sweep)
{
    const struct row row = g_array_index(sweep->rows, struct row, sweep->row);
    if (++sweep->value < row.alternatives)
        return;
    sweep->value = 1;
    if (row.last.occurrence > sweep->occurrence)
        g_array_index(sweep->rows, struct row, sweep->kept++) = row;
    if (++sweep->row < sweep->rows->len)
        return;
    g_array_set_size(sweep->rows, sweep->kept);
    sweep->row = sweep->kept = 0;
    sweep->occurrence++;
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
    struct place at = g_array_index(sweep->rows, struct row, sweep->row).last;
    at.occurrence = sweep->occurrence;
    draft_value(draft, at, sweep->value);
    step(sweep);
}

static void list_rows(struct sweep *sweep, const struct run_result *result)
{
    for (uint32_t i = 0; i < result->totals.visits; i++) {
        const struct visit *visit = &result->visits[i];
        const uint32_t injector = site_aspect(visit->site) - ASPECT_INJECTOR;
        const struct row row = {{visit->site, result->threads[visit->thread].id, visit->count},
                                visit->alternatives};
        if (injector < 32 && sweep->injectors >> injector & 1 && row.alternatives > 1)
            g_array_append_val(sweep->rows, row);
    }
}

static void learn(void *state, struct knowledge *knowledge, const struct lesson *lesson)
{
    struct sweep *sweep = state;
    if (lesson->own && sweep->stage == SWEEP_PROFILING) {
        list_rows(sweep, lesson->result);
        sweep->stage = SWEEP_TRYING;
    }
    knowledge->being_swept =
        sweep->stage != SWEEP_TRYING || sweep->rows->len > 0 ? sweep->injectors : 0;
}

const struct strategy sweep_strategy = {"sweep", create, destroy, share, plan, learn};
