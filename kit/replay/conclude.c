#include "conclude.h"

#include "base/message.h"
#include "base/scratch.h"
#include "base/self.h"
#include "blame.h"
#include "explain/investigate.h"
#include "finding/environment.h"
#include "needs.h"
#include "reports/report.h"
#include "search/shrink.h"

#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

#define SECOND UINT64_C(1000000000)

enum {
    /* For a failure that the first replay does not repeat: enough to give a rough rate, */
    MAX_REPLAYS = 10,
    /* as long as they take no more than a sixth of the usual budget. */
    REPLAY_SECONDS = 10,
    /* For each question about a failure with no intervention, so that none holds up the report. */
    BLAME_SECONDS = 5,
    /* About as many fresh runs as a fuller story and the needed variables take. */
    EXTRA_REPLAYS = 5,
    /* Forked runs that must all fail, where no fresh one does, for forking to be the cause. */
    FORKED_REPLAYS = 2,
    /* If a replay takes longer than this, shrinking will take seconds, so the failure is shown
     * first. */
    SLOW_REPLAY_NANOSECONDS = 100 * 1000 * 1000,
    /* While shrinking, a run may take this many times as long as the failing one. */
    PATIENCE_FACTOR = 10,
    /* A shrunk livelock must go on for this many times as long as it takes to reach its limit. */
    LIVELOCK_FACTOR = 8,
    /* After Ctrl-C, for recording the best schedule so far. The answer should take under a second.
     */
    LAST_REPLAY_NANOSECONDS = 400 * 1000 * 1000
};

struct inquiry {
    const struct conclusion_settings *settings;
    struct runner *runner;
    struct runner
        *loaded; /* the job's own, if it has a suite loaded that would be slow to load again */
    struct failure failure;
    struct run_plan plan;
    struct finding_origin origin;
    uint64_t replay_time; /* of the latest */
    uint64_t deadline;    /* for shrinking, by self_elapsed */
    int interruption;     /* a signal that is set aside for one more replay */
};

static uint64_t within_step(const struct inquiry *inquiry, uint64_t time)
{
    const uint64_t limit = inquiry->settings->step_time;
    return limit ? MIN(limit, time) : time;
}

static struct run_plan plan_for(const struct inquiry *inquiry, const GArray *schedule)
{
    struct run_plan plan = inquiry->plan;
    plan.interventions = (const struct intervention *)schedule->data;
    plan.count = schedule->len;
    return plan;
}

static const struct run_result *replay(const struct inquiry *inquiry, const GArray *schedule,
                                       bool traced)
{
    struct run_plan plan = plan_for(inquiry, schedule);
    plan.fresh = true;
    plan.traced = traced;
    plan.log_capacity = traced ? MAX_EVENTS : 0;
    return runner_run(inquiry->runner, &plan, NULL);
}

static struct finding *describe(const struct inquiry *inquiry, struct runner *runner,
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

/* Replays the schedule once, or if that does not repeat the failure, up to `most` times to give a
 * rate. NULL if none does. */
static struct finding *confirm(struct inquiry *inquiry, const GArray *schedule, unsigned most)
{
    struct finding *finding = NULL;
    struct finding_origin *origin = &inquiry->origin;
    origin->replays = origin->reproduced = 0;
    const uint64_t end = self_elapsed() + within_step(inquiry, REPLAY_SECONDS * SECOND);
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
            finding = describe(inquiry, inquiry->runner, result);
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
        always = failure_matches(&inquiry->failure, result);
    }
    return always;
}

/* The shrinker sees only that a run passes its step limit in the same loop. */
static bool still_never_ends(const struct inquiry *inquiry, const GArray *schedule)
{
    struct run_plan plan = plan_for(inquiry, schedule);
    plan.needs_cycle = plan.fresh = true;
    runner_set_patience(inquiry->runner, LIVELOCK_FACTOR * inquiry->replay_time);
    const struct run_result *result = runner_run(inquiry->runner, &plan, NULL);
    return result ? failure_is_hang(result->failure.kind) : !self_interrupted();
}

/* The finding for a shorter schedule, which replaces `schedule`, or NULL if none holds up. */
static struct finding *shrink(struct inquiry *inquiry, GArray *schedule)
{
    /* Checking and recording its result is part of shrinking. */
    const bool livelock = inquiry->failure.kind == FAILURE_LIVELOCK;
    const uint64_t whole = inquiry->settings->shrink_time;
    const uint64_t budget =
        whole - MIN(whole / 2, (livelock ? 1 + LIVELOCK_FACTOR : 1) * inquiry->replay_time);
    uint64_t runs = 0;
    const struct attempt_settings settings = {
        .target = inquiry->settings->target,
        .base = &inquiry->plan,
        .failure = &inquiry->failure,
        .jobs = inquiry->settings->jobs,
        .budget = budget,
        /* A candidate may hang where the failing run did not. */
        .patience = MAX(SECOND, PATIENCE_FACTOR * inquiry->replay_time) + budget / 4};
    g_autoptr(GArray) shorter = shrink_schedule(inquiry->loaded ? inquiry->loaded : inquiry->runner,
                                                &settings, schedule, &runs);
    if (shorter->len == schedule->len &&
        memcmp(shorter->data, schedule->data, schedule->len * sizeof(struct intervention)) == 0)
        return NULL;
    if (livelock && !still_never_ends(inquiry, shorter))
        return NULL;
    runner_set_patience(inquiry->runner, settings.patience);
    if ((inquiry->interruption = self_interrupted()))
        runner_set_patience(inquiry->runner, LAST_REPLAY_NANOSECONDS);
    self_resume();
    struct finding *finding = confirm(inquiry, shorter, 1);
    if (finding)
        g_array_append_vals(g_array_set_size(schedule, 0), shorter->data, shorter->len);
    return finding;
}

/* Makes `*better`, which is NULL or takes the place of `saved`, one with a fuller story. That has a
 * budget of its own. */
static void investigate(struct inquiry *inquiry, const GArray *schedule,
                        const struct finding *saved, struct finding **better, enum depth depth)
{
    const uint64_t started = self_elapsed();
    const struct run_plan plan = plan_for(inquiry, schedule);
    struct finding *fuller =
        finding_investigate(*better ? *better : saved, inquiry->settings->target, inquiry->runner,
                            &plan, &inquiry->origin, depth);
    inquiry->deadline += self_elapsed() - started;
    if (fuller) {
        finding_free(*better);
        *better = fuller;
    }
}

/* True if the failure needs any variable. */
static bool mark_needs(const struct inquiry *inquiry, const GArray *schedule,
                       struct finding *finding)
{
    const uint64_t left = inquiry->deadline - MIN(inquiry->deadline, self_elapsed());
    struct run_plan plan = plan_for(inquiry, schedule);
    g_auto(GStrv) needed =
        finding_needed_variables(inquiry->settings->target, &plan, &inquiry->failure,
                                 MIN(left, inquiry->settings->shrink_time / 2));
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

/* Shrinks a saved finding and learns what it needs. Leaves in `finding` what is on disk. */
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
    inquiry->deadline = self_elapsed() + MIN(inquiry->settings->shrink_time, INT64_MAX);
    g_autoptr(finding_t) better = schedule->len ? shrink(inquiry, schedule) : NULL;
    const uint64_t extras = EXTRA_REPLAYS * inquiry->replay_time;
    const bool has_time = within_step(inquiry, extras) == extras;
    investigate(inquiry, schedule, *finding, &better, has_time ? WITH_CONTRAST : DETAILS_ONLY);
    struct finding *best = better ? better : *finding;
    const bool changed = (has_time && mark_needs(inquiry, schedule, best)) || better;
    g_autoptr(GError) problem = NULL;
    if (changed && !finding_update(best, folder, &problem)) {
        say("%s", problem->message);
    } else if (better) {
        finding_free(*finding);
        *finding = g_steal_pointer(&better);
    }
}

/* Why the failure may be jostle's doing, or NULL. Free mode does not promise to repeat a run. */
static char *find_doubt(const struct inquiry *inquiry, bool own_crash)
{
    const struct finding_origin *origin = &inquiry->origin;
    if (own_crash)
        return g_strdup(
            "the run crashed in jostle's own code or in an injector's, which says nothing "
            "about the target; try --no-inject all, and report it");
    if (!origin->replays && self_is_overdue())
        return g_strdup(
            "one run failed, and the time ended before that could be confirmed; raise --time");
    if (origin->reproduced || !origin->replays || inquiry->settings->target->free_mode ||
        self_interrupted())
        return NULL;
    return g_strdup_printf(
        "one run ended in a failure (%s) that %u of %u fresh replays repeated, so it "
        "depends on something outside jostle's control; search for longer, or with --mode free",
        failure_kind_name(inquiry->failure.kind), origin->reproduced, origin->replays);
}

static bool save(const struct conclusion_settings *settings, struct finding *finding,
                 GError **error)
{
    if (finding->doubt && settings->has_evidence)
        return true;
    /* In a folder of its own, --ignore and reports do not take it for a finding. */
    g_autofree char *out =
        g_build_filename(settings->out, finding->doubt ? "inconclusive" : NULL, NULL);
    g_autofree char *folder = finding_save(finding, out, error);
    return folder;
}

/* Sees what a saved finding with no intervention does without control. */
static bool check_blame(const struct inquiry *inquiry, struct finding *finding, GError **error)
{
    g_autofree char *folder = g_strdup(finding->folder);
    if (!blame_check(finding, inquiry->runner, &inquiry->plan, inquiry->replay_time,
                     within_step(inquiry, BLAME_SECONDS * SECOND)))
        return true;
    if (!finding->doubt)
        return finding_update(finding, folder, error);
    empty_folder(folder);
    rmdir(folder);
    return save(inquiry->settings, finding, error);
}

static struct finding *inquire(struct inquiry *inquiry, const struct failed_run *failed,
                               GArray *schedule, GError **error)
{
    const struct conclusion_settings *settings = inquiry->settings;
    const bool own_crash = failed->result->totals.own_crash;
    /* Each run that times out costs the whole limit, so a timeout gets one such run and no
     * shrinking: with no intervention if that is enough, and else with them all. */
    const bool timeout = inquiry->failure.kind == FAILURE_TIMEOUT;
    g_autoptr(GArray) none = g_array_new(false, false, sizeof(struct intervention));
    g_autoptr(finding_t) finding = timeout && schedule->len ? confirm(inquiry, none, 1) : NULL;
    if (!finding)
        finding = confirm(inquiry, schedule, MAX_REPLAYS);
    const bool repeatable = finding && inquiry->origin.reproduced == inquiry->origin.replays;
    /* The job's own runner has kept the run. */
    if (!finding)
        finding = describe(inquiry, failed->runner, failed->result);
    if (!inquiry->origin.reproduced && !timeout && comes_of_forking(inquiry, schedule, failed)) {
        g_set_error_literal(error, JOSTLE_ERROR, ERROR_NEEDS_FRESH_RUNS,
                            "only a run that jostle forks fails like that, so it is not the "
                            "target's fault; from here on every run starts afresh");
        return NULL;
    }
    finding->doubt = find_doubt(inquiry, own_crash);
    if (!save(settings, finding, error)) {
        show(inquiry, finding);
        return NULL;
    }
    g_autofree char *folder = g_strdup(finding->folder);
    if (repeatable && !timeout && !finding->doubt)
        refine(inquiry, schedule, &finding, folder);
    if (repeatable && !finding->doubt && !finding->schedule->len &&
        !check_blame(inquiry, finding, error))
        return NULL;
    if (!finding->doubt || !settings->has_evidence)
        show(inquiry, finding);
    return g_steal_pointer(&finding);
}

struct finding *conclude(const struct failed_run *failed,
                         const struct conclusion_settings *settings, GError **error)
{
    const struct run_result *result = failed->result;
    g_autoptr(GArray) schedule = run_schedule(result);
    if (!settings->quiet)
        say("found a failure of kind '%s' in run %" PRIu64 ", after %.3f s",
            failure_kind_name(result->failure.kind), failed->runs, failed->seconds);
    struct inquiry inquiry = {
        .settings = settings,
        .runner = runner_new(settings->target, failed->job, error),
        .loaded =
            target_has_driver(settings->target) && settings->step_time ? failed->runner : NULL,
        .failure = result->failure,
        .plan = {.arming = result->arming,
                 .step_limit = result->step_limit,
                 .slowdown = failure_is_hang(result->failure.kind) ? 0 : 2 * result->real_time,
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
    struct finding *finding = inquire(&inquiry, failed, schedule, error);
    runner_free(inquiry.runner);
    if (pinned)
        sched_setaffinity(0, sizeof cores, &cores);
    return finding;
}
