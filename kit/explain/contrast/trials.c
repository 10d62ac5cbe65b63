#include "trials.h"

#include "base/self.h"

enum {
    /* Explaining may take a second, or five runs' time if that is more. A third of the second is
     * left for telling and saving. */
    BUDGET_NANOSECONDS = 667 * 1000 * 1000,
    SLACK_NANOSECONDS = 150 * 1000 * 1000,
    BUDGET_RUNS = 5,
    /* Of a small program, more than this would only try pairs that are far from the failure. */
    MOST_RUNS = 80,
    /* A run that does this many times the work of one that passes, and this much more, is taken to
     * be stuck. That only costs a proof, and saves waiting out a livelock or a crash report. */
    PATIENCE_FACTOR = 3,
    PATIENCE_STEPS = 30000
};

void trials_limit_patience(struct runner *runner, uint64_t run_time)
{
    runner_set_patience(runner, 2 * BUDGET_NANOSECONDS + BUDGET_RUNS * run_time);
}

struct trials trials_begin(struct runner *runner, const struct run_plan *plan,
                           const struct failure *failure, uint64_t started, uint64_t run_time)
{
    return (struct trials){.runner = runner,
                           .plan = *plan,
                           .failure = *failure,
                           .deadline = started + MAX(BUDGET_NANOSECONDS, BUDGET_RUNS * run_time),
                           .first_time = self_elapsed() - started,
                           .runs = 1};
}

bool trials_may_go_on(const struct trials *trials)
{
    return !trials->broken && trials->runs < MOST_RUNS &&
           (trials->runs < BUDGET_RUNS || self_elapsed() + trials->run_time < trials->deadline);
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
    /* One that hangs must not outlast the budget, but one of the first few gets its usual time. */
    const uint64_t left = trials->deadline - MIN(trials->deadline, self_elapsed());
    runner_set_patience(trials->runner, MAX(left + SLACK_NANOSECONDS, trials->first_time));
    const struct run_result *result = runner_run(trials->runner, &plan, NULL);
    trials->runs++;
    trials->broken = !result || result->failure.kind == FAILURE_TIMEOUT;
    trials->run_time = result ? result->real_time : 0;
    const uint64_t limit = trial_passed(trials, result)
                               ? PATIENCE_FACTOR * result->totals.effort + PATIENCE_STEPS
                               : UINT64_MAX;
    if (limit < (plan.step_limit ? plan.step_limit : UINT64_MAX))
        trials->plan.step_limit = limit;
    return result;
}
