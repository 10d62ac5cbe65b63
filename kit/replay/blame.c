#include "blame.h"

#include "base/message.h"
#include "base/self.h"
#include "record/analysis.h"
#include "search/search.h"

#define MILLISECOND UINT64_C(1000000)

enum {
    /* A race that strikes half of the time gets through this many with a chance of one in eight. */
    PLAIN_RUNS = 3,
    /* A race that the default order loses is won in some of this many other orders. */
    OTHER_SCHEDULES = 64,
    /* With fewer, for lack of time, nothing is concluded. */
    LEAST_OTHER_SCHEDULES = 4,
    /* A plain run has hung too if it outlasts the controlled one, in both its real and its virtual
     * time, by this factor and this much more. */
    HANG_FACTOR = 3,
    HANG_MILLISECONDS = 500
};

static bool is_stuck(enum failure_kind kind)
{
    return kind == FAILURE_DEADLOCK || failure_is_hang(kind);
}

static void run_plainly(struct finding *finding, struct runner *runner, const struct run_plan *plan,
                        uint64_t replay_time, uint64_t most)
{
    struct finding_history *history = &finding->history;
    const uint64_t end = self_elapsed() + most;
    const uint64_t hung =
        HANG_FACTOR * (replay_time + MIN(finding->time, most)) + HANG_MILLISECONDS * MILLISECOND;
    const bool sees_hang = finding->failure.kind == FAILURE_DEADLOCK && hung <= most;
    runner_set_patience(runner, sees_hang ? hung : most);
    while (history->plain_runs < PLAIN_RUNS && !history->plain_failures && self_elapsed() < end) {
        g_autoptr(GError) problem = NULL;
        const struct run_result *result = runner_run(runner, plan, &problem);
        const bool hangs = sees_hang && !self_interrupted() &&
                           g_error_matches(problem, JOSTLE_ERROR, ERROR_INTERRUPTED);
        if (!result && !hangs)
            break;
        history->plain_runs++;
        history->plain_failures += hangs || result->failure.kind != FAILURE_NONE;
    }
}

/* Only jostle's driver can run one test of a script alone. The nearest to a plain run is then free
 * mode with no other injector, where threads run in parallel on the real clock. */
static void run_freely(struct finding *finding, const struct runner *runner,
                       const struct run_plan *base, uint64_t replay_time, uint64_t most)
{
    const struct target *controlled = runner_target(runner);
    struct target *target = target_copy(controlled, (const char *const *)controlled->argv);
    target->free_mode = true;
    g_array_set_size(target->injectors, 0);
    target_add_injector(target, DRIVER_INJECTOR, NULL, NULL, false);
    struct runner *free_runner = runner_new(target, runner_job(runner), NULL);
    if (free_runner)
        run_plainly(finding, free_runner, &(struct run_plan){.arming = base->arming}, replay_time,
                    most);
    runner_free(free_runner);
    target_free(target);
}

enum orders blame_try_orders(const struct finding *finding, struct runner *runner,
                             const struct run_plan *base, uint64_t most)
{
    const uint64_t end = self_elapsed() + most;
    struct search *search =
        search_new(&(struct search_settings){.seed = finding->history.seed}, NULL);
    unsigned failed = 0;
    bool passed = false, had_choice = true;
    runner_set_patience(runner, most);
    while (!passed && had_choice && failed < OTHER_SCHEDULES && self_elapsed() < end) {
        struct run_plan plan = {.arming = base->arming, .step_limit = base->step_limit};
        search_plan(search, 0, &plan);
        plan.fresh = base->fresh;
        const struct run_result *result = runner_run(runner, &plan, NULL);
        if (!result)
            break;
        search_learn(search, 0, result);
        passed = !failure_matches(&finding->failure, result);
        failed += !passed;
        had_choice = run_had_choice(result);
    }
    search_free(search);
    if (passed)
        return ORDERS_SOME_PASS;
    return !had_choice || failed >= LEAST_OTHER_SCHEDULES ? ORDERS_ALL_FAIL : ORDERS_TOO_FEW;
}

/* Without the runtime, `> /dev/stderr` erases the output so far. */
static bool checks_would_be_blind(const struct finding *finding, struct runner *runner,
                                  const struct run_plan *base)
{
    const struct run_result *result =
        finding->failure.kind == FAILURE_CHECK ? runner_run(runner, base, NULL) : NULL;
    return result && result->totals.reopened_output;
}

/* Why a plain run would not show how the target does on its own, or NULL. */
static const char *why_no_plain_run(const struct runner *runner)
{
    if (runner_withheld_privilege(runner))
        return "it starts a setuid program, which gains nothing in an isolated run";
    if (!runner_can_run_plainly(runner) && !target_has_driver(runner_target(runner)))
        return "this machine has no seccomp listener, with which to isolate a run without jostle";
    return NULL;
}

static bool fails_in_every_order(struct finding *finding, struct runner *runner,
                                 const struct run_plan *base, uint64_t most)
{
    const enum orders orders = blame_try_orders(finding, runner, base, most);
    /* There is never time for several runs that time out. */
    finding->fails_in_every_order =
        orders == ORDERS_ALL_FAIL ||
        (orders == ORDERS_TOO_FEW && finding->failure.kind == FAILURE_TIMEOUT);
    return finding->fails_in_every_order;
}

bool blame_check(struct finding *finding, struct runner *runner, const struct run_plan *base,
                 uint64_t replay_time, uint64_t most)
{
    /* Only jostle can see a child's crash or a sanitizer's report in any process, or let an
     * injector judge. */
    const struct target *target = runner_target(runner);
    if (target->free_mode || finding->failure.process || finding->reason ||
        finding->failure.kind == FAILURE_SANITIZER || finding->failure.kind == FAILURE_LEAK ||
        checks_would_be_blind(finding, runner, base))
        return false;
    const char *obstacle = why_no_plain_run(runner);
    if (obstacle && fails_in_every_order(finding, runner, base, most))
        finding->doubt = g_strdup_printf("the target fails in every order that was tried, but that "
                                         "may be jostle's doing, since %s; try --no-isolate",
                                         obstacle);
    if (obstacle)
        return finding->doubt;
    if (target_has_driver(target))
        run_freely(finding, runner, base, replay_time, most);
    else
        run_plainly(finding, runner,
                    &(struct run_plan){.arming = base->arming, .uncontrolled = true}, replay_time,
                    most);
    const struct finding_history *history = &finding->history;
    if (history->plain_runs && !history->plain_failures &&
        fails_in_every_order(finding, runner, base, most))
        finding->doubt = g_strdup_printf("under jostle's control the target %s (%s) in every order "
                                         "that was tried, and without it "
                                         "passes, so that may be jostle's doing; see jostle's "
                                         "limits in its manual, or try --mode free",
                                         is_stuck(finding->failure.kind) ? "hangs" : "fails",
                                         failure_kind_name(finding->failure.kind));
    return history->plain_runs;
}
