#include "hang.h"

enum {
    /* The least limit on a run's effort. It leaves room for several holds to run out, each of which
     * lets the other threads poll for 200,000 steps. */
    LEAST_LIMIT = 1000 * 1000,
    /* A run is suspected of a livelock at this many times the effort of the longest that passed.
     * Schedules of one program seldom differ so much, and a suspicion only costs a longer run. */
    LIMIT_FACTOR = 20,
    /* Until a run has passed. It takes about a second to reach. */
    FIRST_LIMIT = LIMIT_FACTOR * LEAST_LIMIT,
    /* A program that does nothing but hand over between threads is about this much slower under
     * control than by itself. */
    WORST_SLOWDOWN = 200
};

uint64_t hang_limit(const struct hang_judge *judge)
{
    const uint64_t longest = __atomic_load_n(&judge->longest_pass, __ATOMIC_RELAXED);
    return longest ? MAX(LEAST_LIMIT, LIMIT_FACTOR * longest) : FIRST_LIMIT;
}

uint64_t hang_slowdown(const struct hang_judge *judge)
{
    return __atomic_load_n(&judge->slowdown, __ATOMIC_RELAXED);
}

struct hang_judge hang_judge_for(uint64_t step_limit)
{
    return (struct hang_judge){.longest_pass = step_limit / LIMIT_FACTOR};
}

void hang_note_pass(struct hang_judge *judge, const struct run_result *result)
{
    if (result->totals.effort >= __atomic_load_n(&judge->longest_pass, __ATOMIC_RELAXED))
        __atomic_store_n(&judge->longest_pass, result->totals.effort + 1, __ATOMIC_RELAXED);
}

static bool knows_length(const struct hang_judge *judge)
{
    return __atomic_load_n(&judge->longest_pass, __ATOMIC_RELAXED);
}

/* For a run that ran out of real time before any has passed, having had less than its limit to
 * itself: a plain run shows how long the target needs. True if that allows it more. */
static bool allow_more_time(struct hang_judge *judge, struct runner *runner,
                            const struct run_result *result)
{
    if (!result->slowed || knows_length(judge))
        return false;
    const uint64_t given = result->real_time;
    if (!__atomic_exchange_n(&judge->ran_plainly, true, __ATOMIC_RELAXED)) {
        struct runner *other = runner_new(runner_target(runner), runner_job(runner), NULL);
        const struct run_plan plan = {.arming = result->arming, .uncontrolled = true};
        const struct run_result *plain = other ? runner_run(other, &plan, NULL) : NULL;
        if (plain && plain->failure.kind != FAILURE_TIMEOUT)
            __atomic_store_n(&judge->slowdown, WORST_SLOWDOWN * plain->real_time, __ATOMIC_RELAXED);
        runner_free(other);
    }
    return hang_slowdown(judge) > given;
}

/* Lets a run go past its step limit until it ends, its state repeats, or its time is up. `result`
 * is such a run if one has been made, and else NULL. */
static const struct run_result *go_on(struct hang_judge *judge, struct runner *runner,
                                      struct run_plan *plan, const struct run_result *result,
                                      GError **error)
{
    if (!result && !(result = runner_run(runner, plan, error)))
        return NULL;
    if (result->failure.kind == FAILURE_TIMEOUT && allow_more_time(judge, runner, result)) {
        plan->slowdown = hang_slowdown(judge);
        if (!(result = runner_run(runner, plan, error)))
            return NULL;
    }
    /* One that has stopped making steps is a timeout, and so is one that no shorter run shows up.
     */
    const bool kept_going = result->failure.kind == FAILURE_TIMEOUT && !result->stood_still &&
                            knows_length(judge) && result->totals.effort > plan->step_limit;
    if (result->failure.kind != FAILURE_LIVELOCK && !kept_going)
        return result;
    struct run_plan quick = *plan; /* which makes for quick replays */
    quick.needs_cycle = false;
    return runner_run(runner, &quick, error);
}

const struct run_result *hang_judge_run(struct hang_judge *judge, struct runner *runner,
                                        const struct run_plan *first,
                                        const struct run_result *result, GError **error)
{
    g_autoptr(GArray) schedule = run_schedule(result);
    struct run_plan plan = {.interventions = (const struct intervention *)(void *)schedule->data,
                            .count = schedule->len,
                            .arming = first->arming,
                            .log_capacity = first->log_capacity,
                            .step_limit = first->step_limit,
                            .fresh = true,
                            .needs_cycle = true,
                            .slowdown = first->slowdown};
    const bool past_limit = result->failure.kind == FAILURE_LIVELOCK;
    /* Until a run has passed, the undisturbed one has to show how long the target is. */
    if (past_limit && !knows_length(judge) && plan.count) {
        plan.count = 0;
        result = go_on(judge, runner, &plan, NULL, error);
        if (!result || result->failure.kind != FAILURE_NONE)
            return result;
        hang_note_pass(judge, result);
        plan.count = schedule->len;
        plan.step_limit = hang_limit(judge);
    }
    return go_on(judge, runner, &plan, past_limit ? NULL : result, error);
}
