#include "rebase.h"

struct rebaser {
    GArray *interventions;
    GArray *visits;
    GArray *fired;
    struct event *events; /* MAX_EVENTS, whose pages cost nothing until they are touched */
    struct run_result result;
};

struct rebaser *rebaser_new(void)
{
    struct rebaser *rebaser = g_new0(struct rebaser, 1);
    rebaser->interventions = g_array_new(false, false, sizeof(struct intervention));
    rebaser->visits = g_array_new(false, false, sizeof(struct visit));
    rebaser->fired = g_array_new(false, false, sizeof(struct fired));
    rebaser->events = g_new(struct event, MAX_EVENTS);
    return rebaser;
}

void rebaser_free(struct rebaser *rebaser)
{
    g_array_unref(rebaser->interventions);
    g_array_unref(rebaser->visits);
    g_array_unref(rebaser->fired);
    g_free(rebaser->events);
    g_free(rebaser);
}

static uint32_t base_of(const struct prefix *prefix, const struct place *place)
{
    return place->occurrence == OCCURRENCE_ANY ? 0
                                               : prefix_count(prefix, place->site, place->thread);
}

void rebase_plan(struct rebaser *rebaser, const struct prefix *prefix, struct run_plan *plan)
{
    GArray *all = g_array_set_size(rebaser->interventions, 0);
    g_array_append_vals(all, plan->interventions, (guint)plan->count);
    for (size_t i = 0; i < plan->count; i++) {
        struct intervention *entry = &g_array_index(all, struct intervention, i);
        entry->until.occurrence += base_of(prefix, &entry->until);
        const struct intervention for_newcomers = *entry;
        entry->at.occurrence += base_of(prefix, &entry->at);
        if (entry->at.thread == THREAD_ANY && entry->at.occurrence != for_newcomers.at.occurrence)
            g_array_append_val(all, for_newcomers);
    }
    plan->interventions = (const struct intervention *)(void *)all->data;
    plan->count = all->len;
}

static void count_from_prefix(const struct prefix *prefix, struct place *place)
{
    const uint32_t base = base_of(prefix, place);
    place->occurrence -= place->occurrence > base ? base : 0;
}

const struct run_result *rebase_result(struct rebaser *rebaser, const struct prefix *prefix,
                                       const struct run_result *result)
{
    const struct run_totals *totals = &result->totals;
    g_array_append_vals(g_array_set_size(rebaser->visits, 0), result->visits, totals->visits);
    g_array_append_vals(g_array_set_size(rebaser->fired, 0), result->fired, totals->fired);
    struct visit *visits = (struct visit *)(void *)rebaser->visits->data;
    struct fired *fired = (struct fired *)(void *)rebaser->fired->data;
    for (uint32_t i = 0; i < MIN(totals->visits, prefix->visit_count); i++) {
        visits[i].count -= MIN(visits[i].count, prefix->visits[i].count);
        visits[i].contested -= MIN(visits[i].contested, prefix->visits[i].contested);
    }
    for (uint32_t i = 0; i < totals->fired; i++) {
        count_from_prefix(prefix, &fired[i].intervention.at);
        count_from_prefix(prefix, &fired[i].intervention.until);
    }
    struct run_result *view = &rebaser->result;
    *view = *result;
    view->visits = visits;
    view->fired = fired;
    view->events = rebaser->events;
    view->log_start = prefix->steps;
    for (uint64_t step = run_first_step(view); step < totals->steps; step++) {
        const uint64_t slot = step & (result->log_capacity - 1);
        struct event event = result->events[slot];
        if (event.visit < prefix->visit_count)
            event.occurrence -= MIN(event.occurrence, prefix->visits[event.visit].count);
        rebaser->events[slot] = event;
    }
    return view;
}
