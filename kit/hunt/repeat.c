#include "repeat.h"

bool repeat_is_worthwhile(const struct run_result *result)
{
    return result->failure.kind == FAILURE_NONE && !result->totals.unscheduled &&
           !result->totals.real_waits && result->totals.fired < MAX_INTERVENTIONS;
}

/* NULL if the log has lost its start. */
static GArray *copy_log(const struct run_result *result)
{
    if (result->totals.steps > result->log_capacity)
        return NULL;
    GArray *log = g_array_new(false, false, sizeof(struct parting_event));
    const struct event *event = NULL;
    for (uint64_t step = 0; step < result->totals.steps && (event = run_event(result, step));
         step++) {
        const struct visit *visit = &result->visits[event->visit];
        const struct parting_event copy = {visit->site, visit->thread, visit->operation};
        g_array_append_val(log, copy);
    }
    return log;
}

static struct parting_event event_at(const GArray *log, uint64_t step)
{
    return step < log->len ? g_array_index(log, struct parting_event, step)
                           : (struct parting_event){.site = SITE_NONE};
}

/* With `whole`, one log being shorter is a difference too. */
static void locate(struct parting *parting, const GArray *first, const struct run_result *result,
                   bool whole)
{
    g_autoptr(GArray) second = first ? copy_log(result) : NULL;
    if (!second)
        return;
    const uint64_t steps = whole ? MAX(first->len, second->len) : MIN(first->len, second->len);
    for (uint64_t step = 0; step < steps && !parting->is_located; step++) {
        const struct parting_event one = event_at(first, step), other = event_at(second, step);
        if (one.site != other.site || one.thread != other.thread)
            *parting = (struct parting){true, true, step, event_at(first, step - 1), one, other};
    }
}

/* Compares two more runs, cut short so that their starts stay in the log. */
static bool locate_in_long_run(struct runner *runner, struct run_plan plan, struct parting *parting,
                               GError **error)
{
    plan.fresh = false; /* as in the search */
    plan.log_capacity = MAX_EVENTS;
    plan.step_limit = MAX_EVENTS - 1; /* a step is at least one unit of effort */
    const struct run_result *result = runner_run(runner, &plan, error);
    g_autoptr(GArray) first = result ? copy_log(result) : NULL;
    plan.fresh = true;
    result = result ? runner_run(runner, &plan, error) : NULL;
    if (result)
        locate(parting, first, result, false);
    return result;
}

const struct run_result *repeat_run(struct runner *runner, const struct run_plan *plan,
                                    const struct run_result *result, struct parting *parting,
                                    GError **error)
{
    g_autoptr(GArray) schedule = run_schedule(result);
    g_autoptr(GArray) first = copy_log(result);
    const uint64_t digest = result->totals.digest;
    const struct run_plan again = {.interventions = (const struct intervention *)schedule->data,
                                   .count = schedule->len,
                                   .arming = plan->arming,
                                   .log_capacity = first ? MAX_EVENTS : 0,
                                   .slowdown = plan->slowdown,
                                   .screening = plan->screening,
                                   .fresh = true};
    *parting = (struct parting){0};
    result = runner_run(runner, &again, error);
    /* A repeat that waited on real time is counted as such in the summary. */
    if (!result || result->totals.digest == digest || result->totals.unscheduled ||
        result->totals.real_waits)
        return result;
    parting->differs = true;
    locate(parting, first, result, true);
    if (parting->is_located || result->failure.kind != FAILURE_NONE)
        return result;
    return locate_in_long_run(runner, again, parting, error) ? runner_run(runner, &again, error)
                                                             : NULL;
}
