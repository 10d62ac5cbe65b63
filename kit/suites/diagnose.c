#include "diagnose.h"

#include "base/self.h"
#include "replay/blame.h"
#include "replay/replay.h"

/* For trying other orders, beyond what loading the tests takes. */
#define DIAGNOSIS_TIME UINT64_C(1000000000)

/* Places at which to try one long delay, where the failing schedule has more than delays. */
enum { MOST_DELAYS = 40, OCCURRENCES = 2 };

static bool is_lateness(const char *injector)
{
    return g_strcmp0(injector, "delay") == 0 || g_strcmp0(injector, "stall") == 0;
}

static guint count_lateness(const struct finding *finding)
{
    guint count = 0;
    FINDING_EACH (intervention, intervention, finding->schedule)
        count += is_lateness(intervention->at.injector);
    return count;
}

static bool is_ever_late(const struct finding *finding, uint32_t thread)
{
    FINDING_EACH (intervention, intervention, finding->schedule)
        if (intervention->at.thread == thread && is_lateness(intervention->at.injector))
            return true;
    return false;
}

/* A script's thread must lose the interpreter's lock before it can be late for anything. */
static bool is_only_lateness(const struct finding *finding)
{
    FINDING_EACH (intervention, intervention, finding->schedule) {
        const char *injector = intervention->at.injector;
        if (!is_lateness(injector) && (g_strcmp0(injector, "timeslice") != 0 ||
                                       !is_ever_late(finding, intervention->at.thread)))
            return false;
    }
    return true;
}

static bool is_lateness_site(const struct runner *runner, site_key site)
{
    const GArray *uses = runner_target(runner)->injectors;
    const uint32_t injector = site_aspect(site) - ASPECT_INJECTOR;
    return injector < uses->len &&
           is_lateness(g_array_index(uses, struct injector_use, injector).name);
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
static bool needs_time_to_pass(struct runner *runner, struct run_plan plan,
                               struct intervention *lateness, guint count)
{
    for (guint i = 0; i < count; i++)
        if (is_lateness_site(runner, lateness[i].at.site))
            lateness[i].value = 1;
    plan.interventions = lateness;
    plan.count = count;
    plan.log_capacity = MAX_EVENTS;
    const struct run_result *result = runner_run(runner, &plan, NULL);
    bool needs_time = !result || result->failure.kind == FAILURE_NONE;
    for (uint32_t i = 0; !needs_time && i < result->totals.fired; i++)
        needs_time = is_lateness_site(runner, result->fired[i].intervention.at.site) &&
                     deadline_passes(result, &result->fired[i]);
    return needs_time;
}

/* The longest lateness at the places that the undisturbed run offers. The caller frees the array.
 */
static GArray *longest_delays(struct runner *runner, const struct run_plan *base)
{
    GArray *delays = g_array_new(false, false, sizeof(struct intervention));
    const struct run_result *result = runner_run(runner, base, NULL);
    for (uint32_t occurrence = 1; result && occurrence <= OCCURRENCES; occurrence++) {
        for (uint32_t i = 0; i < result->totals.visits && delays->len < MOST_DELAYS; i++) {
            const struct visit *visit = &result->visits[i];
            const struct intervention delay = {
                {visit->site, result->threads[visit->thread].id, occurrence},
                {.site = SITE_NONE},
                ACTION_VALUE,
                UINT32_MAX};
            if (visit->count >= occurrence && is_lateness_site(runner, visit->site))
                g_array_append_val(delays, delay);
        }
    }
    return delays;
}

/* A schedule that mixes delays with other interventions may only be a roundabout way to be late. */
static bool one_delay_is_enough(const struct finding *finding, struct runner *runner,
                                const struct run_plan *base, uint64_t time)
{
    const uint64_t end = self_elapsed() + time;
    g_autoptr(GArray) delays = longest_delays(runner, base);
    for (guint i = 0; i < delays->len && self_elapsed() < end; i++) {
        struct intervention *delay = &g_array_index(delays, struct intervention, i);
        struct run_plan plan = *base;
        plan.interventions = delay;
        plan.count = 1;
        if (failure_matches(&finding->failure, runner_run(runner, &plan, NULL)))
            return needs_time_to_pass(runner, *base, delay, 1);
    }
    return false;
}

enum diagnosis diagnose(struct workbench *bench, const struct test *test,
                        const struct finding *finding, bool has_passed)
{
    const guint length = finding->schedule->len, delays = count_lateness(finding);
    has_passed |= finding->history.plain_runs > finding->history.plain_failures;
    if (length ? !delays : has_passed)
        return DIAGNOSIS_RACE;
    const enum diagnosis suspected = length ? DIAGNOSIS_TIMING : DIAGNOSIS_ALWAYS;
    if (!length && finding->threads->len < 2)
        return suspected;
    g_autoptr(replay_t) replay = replay_new(finding, NULL, test->target->environment, NULL);
    struct runner *runner = replay ? workbench_for_search(bench, test, NULL) : NULL;
    if (!runner)
        return suspected;
    const uint64_t time = DIAGNOSIS_TIME + 2 * test->program->load_time;
    const struct run_plan base = {.arming = test->program->arming ? test->program->arming
                                                                  : replay->plan.arming,
                                  .step_limit = finding->step_limit};
    runner_set_patience(runner, time);
    bool holds = false;
    if (!length)
        holds = blame_try_orders(finding, runner, &base, time) != ORDERS_SOME_PASS;
    else if (is_only_lateness(finding))
        holds = needs_time_to_pass(runner, base, (void *)replay->schedule->data, length);
    else
        holds = one_delay_is_enough(finding, runner, &base, time);
    return holds ? suspected : DIAGNOSIS_RACE;
}
