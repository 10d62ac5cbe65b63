#include "history.h"

/* Every plan that builds on a schedule repeats it, and a failure must then be shrunk from it. The
 * second limit is for a strategy that can do nothing without the schedule. */
enum { MAX_LENGTH = 160, MAX_START_LENGTH = 512 };

struct history {
    uint32_t length;
    struct {
        struct intervention intervention;
        uint64_t step;
    } entries[];
};

static struct history *copy_start(const struct run_result *result, uint32_t length)
{
    struct history *history = g_rc_box_alloc(sizeof *history + length * sizeof *history->entries);
    history->length = length;
    for (uint32_t i = 0; i < length; i++) {
        history->entries[i].intervention = result->fired[i].intervention;
        history->entries[i].step = result->fired[i].step;
    }
    return history;
}

struct history *history_new(const struct run_result *result)
{
    return result->totals.fired > MAX_LENGTH ? NULL : copy_start(result, result->totals.fired);
}

struct history *history_new_start(const struct run_result *result, uint64_t *reach)
{
    const bool is_whole = result->totals.fired <= MAX_START_LENGTH;
    *reach = is_whole ? UINT64_MAX : result->fired[MAX_START_LENGTH].step;
    return copy_start(result, MIN(result->totals.fired, MAX_START_LENGTH));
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

void history_replay_around(const struct history *history, uint64_t step, uint32_t held,
                           struct draft *draft)
{
    history_replay(history, step, draft);
    uint32_t successor = THREAD_ANY; /* to which `held` next gave the turn */
    for (uint32_t i = history ? history->length : 0; i-- > 0 && history->entries[i].step > step;) {
        struct intervention later = history->entries[i].intervention;
        if (later.action == ACTION_SWITCH && later.at.thread == held)
            successor = later.value;
        else if (later.action == ACTION_SWITCH && later.value == held)
            later.value = successor;
        if (later.action != ACTION_VALUE && later.at.thread != held)
            g_array_append_val(draft->interventions, later);
    }
}
