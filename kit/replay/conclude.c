#include "conclude.h"

#include "base/message.h"
#include "base/self.h"
#include "explain/from_run.h"
#include "finding/environment.h"
#include "needs.h"
#include "reports/report.h"
#include "search/shrink.h"

#include <inttypes.h>
#include <sched.h>
#include <signal.h>

enum { MAX_REPLAYS = 10, FORKED_REPLAYS = 2, REPLAY_SECONDS = 10 };

/* A longer schedule will be shrunk, so its explanation is not worth a run of its own. */
enum { SHORT_SCHEDULE = 6 };

/* If a replay takes longer than this, shrinking will take seconds, so the failure is shown first.
 */
enum { SLOW_REPLAY_NANOSECONDS = 100 * 1000 * 1000 };

struct inquiry {
    const struct conclusion_settings *settings;
    struct runner *runner;
    struct failure failure;
    struct run_plan plan;
    struct finding_origin origin;
    uint64_t replay_time; /* of the latest */
};

static struct run_plan plan_for(const struct inquiry *inquiry, const GArray *schedule)
{
    struct run_plan plan = inquiry->plan;
    plan.interventions = (const struct intervention *)schedule->data;
    plan.count = schedule->len;
    return plan;
}

static bool repeats(struct inquiry *inquiry, const GArray *schedule, bool traced, uint64_t margin,
                    const struct run_result **result)
{
    struct run_plan plan = plan_for(inquiry, schedule);
    plan.fresh = true;
    plan.traced = traced;
    plan.log_capacity = traced ? MAX_EVENTS : 0;
    plan.step_limit *= margin;
    *result = runner_run(inquiry->runner, &plan, NULL);
    return *result && (*result)->failure.kind == inquiry->failure.kind &&
           (*result)->failure.cause == inquiry->failure.cause;
}

/* Replays the schedule once, or if that does not repeat the failure, often enough to give a rate.
 * NULL if none does. */
static struct finding *confirm(struct inquiry *inquiry, const GArray *schedule, unsigned most)
{
    struct finding *finding = NULL;
    struct finding_origin *origin = &inquiry->origin;
    origin->replays = origin->reproduced = 0;
    if (!origin->usual_sites && schedule->len <= SHORT_SCHEDULE &&
        inquiry->failure.kind != FAILURE_TIMEOUT) {
        const struct run_plan plan = plan_for(inquiry, schedule);
        origin->usual_sites = finding_usual_sites(inquiry->runner, &plan);
    }
    const uint64_t end = self_elapsed() + REPLAY_SECONDS * UINT64_C(1000000000);
    do {
        const struct run_result *result = NULL;
        const bool same = repeats(inquiry, schedule, !finding, 1, &result);
        if (!result)
            break;
        origin->replays++;
        inquiry->replay_time = result->real_time;
        origin->reproduced += same;
        if (same && !finding)
            finding = finding_from_run(inquiry->settings->target, inquiry->runner, result, origin);
    } while (origin->reproduced < origin->replays && origin->replays < most &&
             self_elapsed() < end);
    if (finding) {
        finding->history.replays = origin->replays;
        finding->history.reproduced = origin->reproduced;
    }
    return finding;
}

/* For a failure that no fresh process repeats: whether every forked one does. A fork has another
 * thread id than its start-up saw, and shares the state of open files with the runs before it. */
static bool comes_of_forking(const struct inquiry *inquiry, const GArray *schedule,
                             const struct failed_run *failed)
{
    const struct run_plan plan = plan_for(inquiry, schedule);
    bool always = failed->result->forked && inquiry->origin.replays > 0;
    for (int i = 0; always && i < FORKED_REPLAYS; i++) {
        const struct run_result *result = runner_run(failed->runner, &plan, NULL);
        always = result && result->failure.cause == inquiry->failure.cause;
    }
    return always;
}

/* The finding for a shorter schedule, which replaces `schedule`, or NULL if none holds up. */
static struct finding *shrink(struct inquiry *inquiry, GArray *schedule)
{
    const bool livelock = inquiry->failure.kind == FAILURE_LIVELOCK;
    const uint64_t budget = inquiry->settings->shrink_time;
    uint64_t runs = 0;
    g_autoptr(GArray) shorter = shrink_schedule(inquiry->runner, &inquiry->plan, schedule,
                                                &inquiry->failure, budget, &runs);
    if (shorter->len == schedule->len &&
        memcmp(shorter->data, schedule->data, schedule->len * sizeof(struct intervention)) == 0)
        return NULL;
    const int interruption = self_interrupted();
    self_resume();
    const struct run_result *result = NULL;
    struct finding *finding =
        !livelock || repeats(inquiry, shorter, false, LIVELOCK_MARGIN, &result)
            ? confirm(inquiry, shorter, 1)
            : NULL;
    if (interruption)
        raise(interruption);
    if (finding)
        g_array_append_vals(g_array_set_size(schedule, 0), shorter->data, shorter->len);
    return finding;
}

/* True if the failure needs any variable. */
static bool mark_needs(const struct inquiry *inquiry, const GArray *schedule,
                       struct finding *finding)
{
    struct run_plan plan = plan_for(inquiry, schedule);
    g_auto(GStrv) needed = finding_needed_variables(
        inquiry->settings->target, &plan, &inquiry->failure, inquiry->settings->shrink_time / 2);
    environment_mark_needed(finding, (const char *const *)needed);
    return needed[0];
}

static void show(const struct inquiry *inquiry, const struct finding *finding)
{
    if (inquiry->settings->quiet)
        return;
    fputc('\n', stderr);
    finding_print(finding, stderr);
}

/* Shrinks a saved finding and learns what it needs. Shows what is on disk in the end. */
static void refine(struct inquiry *inquiry, GArray *schedule, struct finding **finding,
                   const char *folder)
{
    const bool announce =
        schedule->len > 0 && inquiry->settings->shrink_time && !inquiry->settings->quiet;
    if (announce && inquiry->replay_time > SLOW_REPLAY_NANOSECONDS) {
        fputc('\n', stderr);
        finding_print_story(*finding, stderr);
        fputc('\n', stderr);
    }
    if (announce)
        say("saved it in %s; shrinking (Ctrl-C keeps the best so far)", folder);
    g_autoptr(finding_t) shorter = schedule->len ? shrink(inquiry, schedule) : NULL;
    struct finding *best = shorter ? shorter : *finding;
    const bool changed = mark_needs(inquiry, schedule, best) || shorter;
    g_autoptr(GError) problem = NULL;
    if (changed && !finding_update(best, folder, &problem)) {
        say("%s", problem->message);
    } else if (shorter) {
        finding_free(*finding);
        *finding = g_steal_pointer(&shorter);
    }
    show(inquiry, *finding);
}

struct finding *conclude(const struct failed_run *failed,
                         const struct conclusion_settings *settings, GError **error)
{
    const struct run_result *result = failed->result;
    g_autoptr(GArray) schedule = run_schedule(result);
    if (!settings->quiet)
        say("found a failure of kind '%s' in run %" PRIu64 ", after %.3f s",
            failure_kind_name(result->failure.kind), failed->runs, failed->seconds);
    /* The job's own runner keeps the run, in case that no replay repeats it. */
    struct inquiry inquiry = {
        .settings = settings,
        .runner = runner_new(settings->target, failed->job, error),
        .failure = result->failure,
        .plan = {.arming = result->arming,
                 .step_limit = result->step_limit,
                 .fresh = failed->fresh_only},
        .origin = {.seed = settings->seed,
                   .runs = failed->runs,
                   .seconds = failed->seconds,
                   .found_interventions = schedule->len,
                   .keep_env = settings->keep_env},
    };
    if (!inquiry.runner)
        return NULL;
    /* Some of the work uses runners for job 0, which would leave this thread on that job's core. */
    cpu_set_t cores;
    const bool pinned = sched_getaffinity(0, sizeof cores, &cores) == 0;
    /* Each run that times out costs the whole limit, so a timeout gets one such run and no
     * shrinking: with no intervention if that is enough, and else with them all. */
    const bool timeout = inquiry.failure.kind == FAILURE_TIMEOUT;
    g_autoptr(GArray) none = g_array_new(false, false, sizeof(struct intervention));
    g_autoptr(finding_t) finding = timeout && schedule->len ? confirm(&inquiry, none, 1) : NULL;
    if (!finding)
        finding = confirm(&inquiry, schedule, MAX_REPLAYS);
    const bool repeatable = finding && inquiry.origin.reproduced == inquiry.origin.replays;
    if (!finding)
        finding = finding_from_run(settings->target, failed->runner, result, &inquiry.origin);
    const bool believed =
        inquiry.origin.reproduced || !comes_of_forking(&inquiry, schedule, failed);
    g_autofree char *folder = believed ? finding_save(finding, settings->out, error) : NULL;
    if (!believed)
        g_set_error_literal(error, JOSTLE_ERROR, ERROR_NEEDS_FRESH_RUNS,
                            "only a run that jostle forks fails like that, so it is not the "
                            "target's fault; from here on every run starts afresh");
    else if (folder && repeatable && !timeout)
        refine(&inquiry, schedule, &finding, folder);
    else
        show(&inquiry, finding);
    runner_free(inquiry.runner);
    if (pinned)
        sched_setaffinity(0, sizeof cores, &cores);
    g_clear_pointer(&inquiry.origin.usual_sites, g_hash_table_unref);
    return folder ? g_steal_pointer(&finding) : NULL;
}
