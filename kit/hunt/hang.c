#include "hang.h"

enum {
    /* The least limit on a run's effort. It leaves room for several holds to run out, each of which
     * lets the other threads poll for 200,000 steps. */
    LEAST_LIMIT = 1000 * 1000,
    /* The same for a run that is slow to make its steps, as an interpreter can be. It is enough to
     * show which sites are busy. */
    LEAST_SLOW_LIMIT = 50 * 1000,
    /* Confirming and shrinking run a livelock many times, so each should take only this long. */
    QUICK_NANOSECONDS = 200 * 1000 * 1000,
    /* But for no less than this many times the longest pass, by when it is well into its loop. */
    QUICK_FACTOR = 2,
    /* A run is suspected of a livelock at this many times the effort of the longest that passed.
     * Schedules of one program seldom differ so much, and a suspicion only costs a longer run. */
    LIMIT_FACTOR = 20,
    /* The same for a run that has taken a second, as all that it does until then is done again. */
    SLOW_LIMIT_FACTOR = 4,
    /* Until a run has passed. It takes about a second to reach. */
    FIRST_LIMIT = LIMIT_FACTOR * LEAST_LIMIT,
    /* A program that does nothing but hand over between threads is about this much slower under
     * control than by itself. */
    WORST_SLOWDOWN = 200
};

static uint64_t longest_pass(const struct hang_judge *judge)
{
    return __atomic_load_n(&judge->longest_pass, __ATOMIC_RELAXED);
}

/* The effort past which a run stands out, or 0 while no run has passed. */
static uint64_t unusual_effort(const struct hang_judge *judge)
{
    return longest_pass(judge) ? MAX(LEAST_SLOW_LIMIT, LIMIT_FACTOR * longest_pass(judge)) : 0;
}

void hang_set_limits(const struct hang_judge *judge, struct run_plan *plan)
{
    const uint64_t longest = longest_pass(judge);
    plan->slow_step_limit = longest ? MAX(LEAST_SLOW_LIMIT, SLOW_LIMIT_FACTOR * longest) : 0;
    plan->step_limit = longest ? MAX(LEAST_LIMIT, unusual_effort(judge)) : FIRST_LIMIT;
    plan->slowdown = __atomic_load_n(&judge->slowdown, __ATOMIC_RELAXED);
}

struct hang_judge hang_judge_for(uint64_t step_limit)
{
    return (struct hang_judge){.longest_pass = step_limit / LIMIT_FACTOR};
}

void hang_note_pass(struct hang_judge *judge, const struct run_result *result)
{
    if (result->totals.effort >= longest_pass(judge))
        __atomic_store_n(&judge->longest_pass, result->totals.effort + 1, __ATOMIC_RELAXED);
}

bool hang_has_seen_pass(const struct hang_judge *judge)
{
    return longest_pass(judge) != 0;
}

/* For a run that ran out of real time before any has passed, while still making steps or having had
 * less than its limit to itself: a plain run shows how long the target needs. True if that allows
 * it more. */
static bool allow_more_time(struct hang_judge *judge, struct runner *runner,
                            const struct run_result *result)
{
    if ((!result->slowed && result->stood_still) || longest_pass(judge))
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
    return __atomic_load_n(&judge->slowdown, __ATOMIC_RELAXED) > given;
}

/* Lets a run go past its step limit until it ends, its state repeats, or its time is up. `result`
 * is such a run if one has been made, and else NULL. */
static const struct run_result *go_on(struct hang_judge *judge, struct runner *runner,
                                      struct run_plan *plan, const struct run_result *result,
                                      GError **error)
{
    if (!result && !(result = runner_run(runner, plan, error)))
        return NULL;
    if (result->failure.kind != FAILURE_TIMEOUT || !allow_more_time(judge, runner, result))
        return result;
    plan->slowdown = __atomic_load_n(&judge->slowdown, __ATOMIC_RELAXED);
    return runner_run(runner, plan, error);
}

/* The step limit that shows soon that a run is a livelock, or 0 if it is none. One that has stopped
 * making steps is a timeout, and so is one that no shorter run shows up. */
static uint64_t livelock_limit(const struct hang_judge *judge, const struct run_plan *plan,
                               const struct run_result *result)
{
    const uint64_t least = unusual_effort(judge), effort = result->totals.effort;
    if (result->failure.kind == FAILURE_LIVELOCK)
        return plan->step_limit;
    if (result->failure.kind != FAILURE_TIMEOUT || result->stood_still || !least || effort <= least)
        return 0;
    const uint64_t quick =
        (uint64_t)((double)effort * QUICK_NANOSECONDS / (double)result->real_time);
    return MIN(MAX(quick, QUICK_FACTOR * longest_pass(judge) + LEAST_SLOW_LIMIT), plan->step_limit);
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
    const struct run_result cut_short = *result; /* only its own fields stay valid */
    uint64_t limit = 0;
    if (result->failure.kind == FAILURE_LIVELOCK)
        result = NULL;
    /* Until a run has passed, the undisturbed one has to show how long the target is. */
    if (!longest_pass(judge) && plan.count && !cut_short.stood_still) {
        plan.count = 0;
        if (!(result = go_on(judge, runner, &plan, NULL, error)))
            return NULL;
        if (result->failure.kind == FAILURE_NONE) {
            hang_note_pass(judge, result);
            plan.count = schedule->len;
            hang_set_limits(judge, &plan);
            plan.slow_step_limit = 0;
            limit = cut_short.failure.kind == FAILURE_TIMEOUT
                        ? livelock_limit(judge, &plan, &cut_short)
                        : 0;
            result = NULL;
        }
    }
    if (!limit && !(result = go_on(judge, runner, &plan, result, error)))
        return NULL;
    if (!limit && !(limit = livelock_limit(judge, &plan, result)))
        return result;
    plan.needs_cycle = false;
    plan.step_limit = limit;
    return runner_run(runner, &plan, error);
}
