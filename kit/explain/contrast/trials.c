#include "trials.h"

#include "base/self.h"

enum {
    /* Explaining may take a second, or five runs' time if that is more. */
    BUDGET_NANOSECONDS = 1000 * 1000 * 1000,
    BUDGET_RUNS = 5,
    /* This part of it is left for ending a run that is cut off, and for telling the story. */
    TELLING_PARTS = 7,
    /* Of a small program, more than this would only try pairs that are far from the failure. */
    MOST_RUNS = 80,
    /* A run that does this many times the work of one that passes, and this much more, is taken to
     * be stuck. That only costs a proof, and saves waiting out a livelock or a crash report. */
    PATIENCE_FACTOR = 3,
    PATIENCE_STEPS = 30000
};

uint64_t trials_deadline(uint64_t run_time)
{
    const uint64_t budget = MAX(BUDGET_NANOSECONDS, BUDGET_RUNS * run_time);
    return self_elapsed() + budget - budget / TELLING_PARTS;
}

const struct run_result *trials_run_until(struct runner *runner, const struct run_plan *plan,
                                          uint64_t deadline)
{
    const uint64_t now = self_elapsed();
    if (now >= deadline)
        return NULL;
    runner_set_patience(runner, deadline - now);
    return runner_run(runner, plan, NULL);
}

struct trials trials_begin(struct runner *runner, const struct run_plan *plan,
                           const struct failure *failure, uint64_t deadline)
{
    return (struct trials){
        .runner = runner, .plan = *plan, .failure = *failure, .deadline = deadline, .runs = 1};
}

bool trials_may_go_on(const struct trials *trials)
{
    return !trials->broken && trials->runs < MOST_RUNS &&
           self_elapsed() + trials->run_time < trials->deadline;
}

const struct run_result *trials_run(struct trials *trials, const struct intervention *added,
                                    uint32_t left_out)
{
    if (!trials_may_go_on(trials))
        return NULL;
    g_autoptr(GArray) schedule = g_array_new(false, false, sizeof(struct intervention));
    /* Of two at one place, the first is the one that counts. */
    if (added)
        g_array_append_vals(schedule, added, 1);
    for (size_t i = 0; left_out != LEAVE_OUT_ALL && i < trials->plan.count; i++)
        if (i != left_out)
            g_array_append_vals(schedule, &trials->plan.interventions[i], 1);
    struct run_plan plan = trials->plan;
    plan.interventions = (const void *)schedule->data;
    plan.count = schedule->len;
    plan.log_capacity = MAX_EVENTS;
    plan.detailed = !trials->quick;
    const struct run_result *result = trials_run_until(trials->runner, &plan, trials->deadline);
    trials->runs++;
    trials->broken = !result || result->failure.kind == FAILURE_TIMEOUT;
    if (result && (trials->runs == 2 || result->real_time < trials->run_time))
        trials->run_time = result->real_time;
    const uint64_t limit = trial_passed(trials, result)
                               ? PATIENCE_FACTOR * result->totals.effort + PATIENCE_STEPS
                               : UINT64_MAX;
    if (limit < (plan.step_limit ? plan.step_limit : UINT64_MAX))
        trials->plan.step_limit = limit;
    return result;
}
