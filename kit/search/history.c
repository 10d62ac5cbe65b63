#include "history.h"

/* Every plan that builds on a schedule repeats it, and a failure must then be shrunk from it. */
enum { MAX_LENGTH = 160 };

struct history {
    uint32_t length;
    struct {
        struct intervention intervention;
        uint64_t step;
    } entries[];
};

struct history *history_new(const struct run_result *result)
{
    const uint32_t length = result->totals.fired;
    if (length > MAX_LENGTH)
        return NULL;
    struct history *history = g_rc_box_alloc(sizeof *history + length * sizeof *history->entries);
    history->length = length;
    for (uint32_t i = 0; i < length; i++) {
        history->entries[i].intervention = result->fired[i].intervention;
        history->entries[i].step = result->fired[i].step;
    }
    return history;
}

struct history *history_ref(struct history *history)
{
    return history ? g_rc_box_acquire(history) : NULL;
}

void history_unref(struct history *history)
{
    if (history)
        g_rc_box_release(history);
}

void history_replay(const struct history *history, uint64_t step, struct draft *draft)
{
    const guint planned = draft->interventions->len;
    for (uint32_t i = 0; history && i < history->length; i++) {
        const struct intervention *intervention = &history->entries[i].intervention;
        if ((history->entries[i].step <= step || intervention->action == ACTION_VALUE) &&
            !draft_has(draft, planned, &intervention->at))
            g_array_append_vals(draft->interventions, intervention, 1);
    }
}
