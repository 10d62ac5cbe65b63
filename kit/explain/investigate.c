#include "investigate.h"

#include "base/self.h"
#include "contrast/contrast.h"

/* A script's spin, with every line recorded, would take many times as long as the failing run did.
 * This many steps after the last intervention are many rounds of it. */
enum { STEPS_OF_SCRIPT_SPIN = 3000 };

static uint64_t steps_to_show(const struct finding *known)
{
    const guint count = known->schedule->len;
    return (count ? FINDING_ITEM(known->schedule, intervention, count - 1)->step : 0) +
           STEPS_OF_SCRIPT_SPIN;
}

static uint64_t step_limit_for(const struct finding *known, uint64_t limit)
{
    const guint count = known->schedule->len;
    if (known->failure.kind != FAILURE_LIVELOCK || count == 0 || known->culprit == INDEX_NONE ||
        FINDING_ITEM(known->threads, thread, known->culprit)->backtraces->len == 0)
        return limit;
    const uint64_t steps = 2 * steps_to_show(known);
    return steps < known->steps
               ? (uint64_t)((double)limit * (double)steps / (double)known->steps) + 1
               : limit;
}

struct run_plan investigation_plan(const struct run_plan *plan)
{
    struct run_plan detailed = *plan;
    detailed.traced = detailed.detailed = true;
    detailed.log_capacity = MAX_EVENTS;
    return detailed;
}

/* `step_limit` is the one that the run had. */
static struct finding *explain_run(const struct run_result *result, const struct finding *known,
                                   uint64_t step_limit, uint64_t deadline,
                                   const struct investigation *investigation)
{
    /* The contrast names interventions by their place in the finding, which has those that fired.
     */
    g_autoptr(GArray) schedule = run_schedule(result);
    struct run_plan failing = *investigation->plan;
    failing.interventions = (const void *)schedule->data;
    failing.count = schedule->len;
    failing.step_limit = step_limit;
    struct evidence *evidence;
    const struct run_result focused = run_focus(result, &known->failure);
    struct finding *finding = finding_gather(investigation->target, investigation->runner, &focused,
                                             investigation->origin, &evidence);
    finding->failure = known->failure;
    finding->history = known->history;
    finding->step_limit = known->step_limit;
    /* Watching Ruby's calls makes it free memory at other moments, which a replay will not. */
    finding->digest = known->digest;
    struct runner *runner = investigation->warm ? investigation->warm : investigation->runner;
    if (investigation->depth == WITH_CONTRAST && !self_interrupted())
        contrast_find(finding, evidence, result,
                      trials_begin(runner, &failing, &known->failure, deadline));
    finding_tell(finding, evidence, investigation->target, investigation->origin);
    return finding;
}

struct finding *finding_investigate(const struct finding *known,
                                    const struct investigation *investigation)
{
    const struct target *target = investigation->target;
    const struct run_plan *plan = investigation->plan;
    struct runner *runner = investigation->runner;
    if (target->free_mode || known->failure.kind == FAILURE_TIMEOUT || self_interrupted())
        return NULL;
    const uint64_t deadline = trials_deadline(known->real_time);
    struct run_plan detailed = investigation_plan(plan);
    detailed.step_limit = step_limit_for(known, plan->step_limit);
    const struct run_result *result = trials_run_until(runner, &detailed, deadline);
    /* The limit is on effort, of which the steps before the spin may have taken far more. */
    while (result && result->failure.kind == FAILURE_LIVELOCK &&
           result->totals.steps < steps_to_show(known) && detailed.step_limit < plan->step_limit) {
        detailed.step_limit = MIN(2 * detailed.step_limit, plan->step_limit);
        result = trials_run_until(runner, &detailed, deadline);
    }
    /* A livelock that is cut short has not run for long enough to show its cause. */
    const bool is_same = detailed.step_limit == plan->step_limit
                             ? failure_matches(&known->failure, result)
                             : result && result->failure.kind == FAILURE_LIVELOCK;
    if (!result || !is_same || result->totals.fired != known->schedule->len)
        return NULL;
    return explain_run(result, known, detailed.step_limit, deadline, investigation);
}

struct finding *finding_from_details(const struct run_result *result, const struct failure *failure,
                                     const struct investigation *investigation)
{
    const struct finding known = {
        .failure = failure->coarse_cause ? run_focus(result, failure).failure : *failure,
        .history = finding_history_of(investigation->origin),
        .step_limit = result->step_limit,
        .digest = result->totals.digest};
    return explain_run(result, &known, investigation->plan->step_limit,
                       trials_deadline(result->real_time), investigation);
}
