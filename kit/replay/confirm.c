#include "confirm.h"

#include "base/self.h"

#include <signal.h>

enum {
    /* The replays for a rate take no more than a sixth of the usual budget. */
    REPLAY_SECONDS = 10,
    /* Replays that must repeat a failure which one with details did not. */
    REPLAYS_AFTER_MISS = 3,
    /* About as many fresh runs as a fuller story and the needed variables take. */
    EXTRA_REPLAYS = 5,
    /* Forked runs that must all fail, where no fresh one does, for forking to be the cause. */
    FORKED_REPLAYS = 2
};

static const struct run_result *replay(const struct inquiry *inquiry, const GArray *schedule,
                                       bool traced)
{
    struct run_plan plan = plan_for(inquiry, schedule);
    plan.fresh = true;
    plan.traced = traced;
    plan.log_capacity = traced ? MAX_EVENTS : 0;
    return runner_run(inquiry->runner, &plan, NULL);
}

bool confirm_has_time_for_extras(const struct inquiry *inquiry)
{
    const uint64_t extras = EXTRA_REPLAYS * inquiry->replay_time;
    return within_step(inquiry, extras) == extras;
}

struct investigation confirm_investigation(const struct inquiry *inquiry,
                                           const struct run_plan *plan)
{
    return (struct investigation){.target = inquiry->settings->target,
                                  .plan = plan,
                                  .origin = &inquiry->origin,
                                  .depth = confirm_has_time_for_extras(inquiry) ? WITH_CONTRAST
                                                                                : DETAILS_ONLY,
                                  .runner = inquiry->runner,
                                  .warm = inquiry->warm};
}

/* One fresh run can serve both to confirm and to explain, as details change nothing in a native
 * program. A script runs a little differently for them. NULL unless it has served. */
static struct finding *confirm_in_detail(struct inquiry *inquiry, const GArray *schedule)
{
    const struct run_plan plan = plan_for(inquiry, schedule);
    struct run_plan detailed = investigation_plan(&plan);
    detailed.fresh = true;
    runner_set_patience(inquiry->runner, SECOND);
    const struct run_result *result = runner_run(inquiry->runner, &detailed, NULL);
    runner_set_patience(inquiry->runner, inquiry->patience);
    if (!failure_matches(&inquiry->failure, result) || result->details->tables.script_steps)
        return NULL;
    inquiry->origin.replays = inquiry->origin.reproduced = 1;
    inquiry->replay_time = result->real_time;
    const uint64_t started = self_elapsed();
    const struct investigation investigation = confirm_investigation(inquiry, &plan);
    struct finding *finding = finding_from_details(result, &inquiry->failure, &investigation);
    inquiry->deadline += self_elapsed() - started; /* explaining has a budget of its own */
    inquiry->explained = finding;
    return finding;
}

bool confirm_suits_details(const struct target *target, const struct run_result *result)
{
    bool has_script = target_has_driver(target) || result->made_code;
    for (uint32_t i = 0; i < result->totals.visits; i++)
        has_script |= site_is_in_script(result->visits[i].site);
    return !has_script && !target->free_mode && !failure_is_hang(result->failure.kind) &&
           result->real_time < SLOW_REPLAY_NANOSECONDS && !result->totals.real_waits &&
           !result->totals.unscheduled && !result->totals.own_crash;
}

struct finding *confirm_describe(const struct inquiry *inquiry, struct runner *runner,
                                 const struct run_result *result)
{
    const struct run_result focused = run_focus(result, &inquiry->failure);
    struct finding *finding =
        finding_from_run(inquiry->settings->target, runner, &focused, &inquiry->origin);
    if (!inquiry->failure.coarse_cause)
        finding->failure = inquiry->failure;
    return finding;
}

/* A cause only groups failures. If the same schedule ends in the same way but is worded otherwise,
 * then the wording varies by itself, and the failure goes by its coarse cause from here on. */
static void allow_for_wording(struct inquiry *inquiry, const struct run_result *result)
{
    struct failure *failure = &inquiry->failure;
    if (!failure_matches(failure, result) && result->failure.kind == failure->kind &&
        result->failure.coarse_cause == failure->coarse_cause)
        *failure = (struct failure){failure->kind, failure->code, .cause = failure->coarse_cause};
}

struct finding *confirm(struct inquiry *inquiry, const GArray *schedule, unsigned most)
{
    struct finding *finding = inquiry->wants_details ? confirm_in_detail(inquiry, schedule) : NULL;
    if (finding)
        return finding;
    struct finding_origin *origin = &inquiry->origin;
    origin->replays = origin->reproduced = 0;
    const uint64_t end = self_elapsed() + within_step(inquiry, REPLAY_SECONDS * SECOND);
    const unsigned least = inquiry->wants_details ? REPLAYS_AFTER_MISS : 1;
    do {
        const struct run_result *result = replay(inquiry, schedule, !finding);
        if (inquiry->interruption) /* so that explaining it makes no more runs */
            raise(inquiry->interruption);
        if (!result)
            break;
        if (most > 1 && !finding)
            allow_for_wording(inquiry, result);
        const bool same = failure_matches(&inquiry->failure, result);
        origin->replays++;
        inquiry->replay_time = result->real_time;
        origin->reproduced += same;
        if (same && !finding)
            finding = confirm_describe(inquiry, inquiry->runner, result);
    } while (origin->reproduced < MAX(origin->replays, least) && origin->replays < most &&
             self_elapsed() < end);
    if (finding) {
        finding->history.replays = origin->replays;
        finding->history.reproduced = origin->reproduced;
    }
    return finding;
}

bool confirm_comes_of_forking(const struct inquiry *inquiry, const GArray *schedule,
                              const struct failed_run *failed)
{
    const struct run_plan plan = plan_for(inquiry, schedule);
    bool always = failed->result->forked && inquiry->origin.replays > 0;
    for (int i = 0; always && i < FORKED_REPLAYS; i++) {
        const struct run_result *result = runner_run(failed->runner, &plan, NULL);
        always = failure_matches(&inquiry->failure, result);
    }
    return always;
}
