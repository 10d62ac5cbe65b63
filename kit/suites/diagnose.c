#include "diagnose.h"

#include "replay/blame.h"
#include "replay/replay.h"

/* For trying other orders, beyond what loading the tests takes. */
#define DIAGNOSIS_TIME UINT64_C(1000000000)

static bool is_only_lateness(const struct finding *finding)
{
    FINDING_EACH (intervention, intervention, finding->schedule)
        if (g_strcmp0(intervention->at.injector, "delay") != 0 &&
            g_strcmp0(intervention->at.injector, "stall") != 0)
            return false;
    return true;
}

/* Whether a sleep or a timed wait of another thread ran out while this one was late. */
static bool deadline_passes(const struct run_result *result, const struct fired *lateness)
{
    const uint32_t late_thread = result->visits[lateness->visit].thread;
    for (uint64_t step = MAX(lateness->step, run_first_step(result)); step < result->totals.steps;
         step++) {
        const struct event *event = run_event(result, step);
        const struct visit *visit = event ? &result->visits[event->visit] : NULL;
        if (!visit || site_aspect(visit->site) != ASPECT_WOKEN)
            continue;
        if (visit->thread == late_thread)
            return false;
        if (event->extent == 0 && visit->operation != OP_THREAD_START)
            return true;
    }
    return false;
}

/* A late thread also lets the others go first. If the shortest lateness does the same harm, and no
 * deadline passes meanwhile, then it is the order that matters, and not the time. */
static bool needs_time_to_pass(struct runner *runner, struct replay *replay, struct arming *arming)
{
    for (guint i = 0; i < replay->schedule->len; i++)
        g_array_index(replay->schedule, struct intervention, i).value = 1;
    struct run_plan plan = replay->plan;
    plan.arming = arming;
    plan.fresh = false;
    plan.log_capacity = MAX_EVENTS;
    const struct run_result *result = runner_run(runner, &plan, NULL);
    bool needs_time = !result || result->failure.kind == FAILURE_NONE;
    for (uint32_t i = 0; !needs_time && i < result->totals.fired; i++)
        needs_time = deadline_passes(result, &result->fired[i]);
    return needs_time;
}

enum diagnosis diagnose(struct workbench *bench, const struct test *test,
                        const struct finding *finding, bool has_passed)
{
    const bool is_undisturbed = finding->schedule->len == 0;
    has_passed |= finding->history.plain_runs > finding->history.plain_failures;
    if (is_undisturbed ? has_passed : !is_only_lateness(finding))
        return DIAGNOSIS_RACE;
    const enum diagnosis suspected = is_undisturbed ? DIAGNOSIS_ALWAYS : DIAGNOSIS_TIMING;
    if (is_undisturbed && finding->threads->len < 2)
        return suspected;
    g_autoptr(replay_t) replay = replay_new(finding, NULL, test->target->environment, NULL);
    struct runner *runner = replay ? workbench_for_search(bench, test, NULL) : NULL;
    if (!runner)
        return suspected;
    const uint64_t time = DIAGNOSIS_TIME + 2 * test->program->load_time;
    struct arming *arming = test->program->arming ? test->program->arming : replay->plan.arming;
    const struct run_plan base = {.arming = arming, .step_limit = finding->step_limit};
    runner_set_patience(runner, time);
    const bool holds = is_undisturbed
                           ? blame_try_orders(finding, runner, &base, time) != ORDERS_SOME_PASS
                           : needs_time_to_pass(runner, replay, arming);
    return holds ? suspected : DIAGNOSIS_RACE;
}
