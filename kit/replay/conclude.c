#include "conclude.h"

#include "base/message.h"
#include "base/scratch.h"
#include "base/self.h"
#include "blame.h"
#include "confirm.h"
#include "finding/environment.h"
#include "needs.h"
#include "reports/report.h"
#include "search/shrink.h"

#include <inttypes.h>
#include <sched.h>
#include <unistd.h>

enum {
    /* For each question about a failure with no intervention, so that none holds up the report. */
    BLAME_SECONDS = 5,
    /* While shrinking, a run may take this many times as long as the failing one. */
    PATIENCE_FACTOR = 10,
    /* A shrunk livelock must go on for this many times as long as it takes to reach its limit. */
    LIVELOCK_FACTOR = 8,
    /* After Ctrl-C, for recording the best schedule so far. The answer should take under a second.
     */
    LAST_REPLAY_NANOSECONDS = 400 * 1000 * 1000
};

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
    struct runner *runner = inquiry->loaded ? inquiry->loaded
                            : inquiry->warm ? inquiry->warm
                                            : inquiry->runner;
    g_autoptr(GArray) shorter = shrink_schedule(runner, &settings, schedule, &runs);
    if (shorter->len == schedule->len &&
        memcmp(shorter->data, schedule->data, schedule->len * sizeof(struct intervention)) == 0)
        return NULL;
    if (livelock && !still_never_ends(inquiry, shorter))
        return NULL;
    inquiry->interruption = self_interrupted();
    inquiry->patience = inquiry->interruption ? LAST_REPLAY_NANOSECONDS : settings.patience;
    runner_set_patience(inquiry->runner, inquiry->patience);
    inquiry->wants_details = inquiry->suits_details && !inquiry->interruption;
    self_resume();
    struct finding *finding = confirm(inquiry, shorter, 1);
    if (finding)
        g_array_append_vals(g_array_set_size(schedule, 0), shorter->data, shorter->len);
    return finding;
}

/* Makes `*better`, which is NULL or takes the place of `saved`, one with a fuller story. That has a
 * budget of its own. */
static void investigate(struct inquiry *inquiry, const GArray *schedule,
                        const struct finding *saved, struct finding **better)
{
    const struct finding *known = *better ? *better : saved;
    if (known == inquiry->explained)
        return;
    const uint64_t started = self_elapsed();
    const struct run_plan plan = plan_for(inquiry, schedule);
    const struct investigation investigation = confirm_investigation(inquiry, &plan);
    struct finding *fuller = finding_investigate(known, &investigation);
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

static bool will_shrink(const struct inquiry *inquiry, const GArray *schedule)
{
    return schedule->len > 0 && inquiry->settings->shrink_time;
}

/* Shrinks a finding and learns what it needs. If it has been saved, in `folder`, this leaves in
 * `finding` what is on disk. */
static void refine(struct inquiry *inquiry, GArray *schedule, struct finding **finding,
                   const char *folder)
{
    const bool announce = will_shrink(inquiry, schedule) && !inquiry->settings->quiet;
    if (announce && inquiry->replay_time > SLOW_REPLAY_NANOSECONDS) {
        fputc('\n', stderr);
        finding_print_story(*finding, stderr);
        fputc('\n', stderr);
    }
    if (announce)
        say("saved it in %s; shrinking (Ctrl-C keeps the best so far)", folder);
    inquiry->deadline = self_elapsed() + MIN(inquiry->settings->shrink_time, INT64_MAX);
    g_autoptr(finding_t) better = schedule->len ? shrink(inquiry, schedule) : NULL;
    const bool has_time = confirm_has_time_for_extras(inquiry);
    investigate(inquiry, schedule, *finding, &better);
    struct finding *best = better ? better : *finding;
    const bool changed = (has_time && mark_needs(inquiry, schedule, best)) || better;
    g_autoptr(GError) problem = NULL;
    if (changed && folder && !finding_update(best, folder, &problem)) {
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
    /* Shrinking is likely to leave another schedule to explain. */
    inquiry->wants_details = inquiry->suits_details && !will_shrink(inquiry, schedule);
    g_autoptr(finding_t) finding = timeout && schedule->len ? confirm(inquiry, none, 1) : NULL;
    if (!finding)
        finding = confirm(inquiry, schedule, MAX_REPLAYS);
    const bool repeatable = finding && inquiry->origin.reproduced == inquiry->origin.replays;
    /* The job's own runner has kept the run. */
    if (!finding)
        finding = confirm_describe(inquiry, failed->runner, failed->result);
    if (!inquiry->origin.reproduced && !timeout &&
        confirm_comes_of_forking(inquiry, schedule, failed)) {
        g_set_error_literal(error, JOSTLE_ERROR, ERROR_NEEDS_FRESH_RUNS,
                            "only a run that jostle forks fails like that, so it is not the "
                            "target's fault; from here on every run starts afresh");
        return NULL;
    }
    finding->doubt = find_doubt(inquiry, own_crash);
    const bool refines = repeatable && !timeout && !finding->doubt;
    /* Unless refining is sure to be brief, the finding must be safe first. */
    const bool is_brief = refines && finding == inquiry->explained;
    if (is_brief)
        refine(inquiry, schedule, &finding, NULL);
    if (!save(settings, finding, error)) {
        show(inquiry, finding);
        return NULL;
    }
    g_autofree char *folder = g_strdup(finding->folder);
    if (refines && !is_brief)
        refine(inquiry, schedule, &finding, folder);
    if (repeatable && !finding->doubt && !finding->schedule->len &&
        !check_blame(inquiry, finding, error))
        return NULL;
    if (!finding->doubt || !settings->has_evidence)
        show(inquiry, finding);
    return g_steal_pointer(&finding);
}

/* The job's warm process saves starting another for shrinking and explaining. */
static bool may_borrow_runner(const struct failed_run *failed,
                              const struct conclusion_settings *settings)
{
    const struct run_result *result = failed->result;
    return settings->ends_search && runner_target(failed->runner) == settings->target &&
           !target_has_driver(settings->target) && result->forked && !result->resumed &&
           !result->isolated && !runner_prefix(failed->runner);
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
        .warm = may_borrow_runner(failed, settings) ? failed->runner : NULL,
        .suits_details = confirm_suits_details(settings->target, result),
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
    if (inquiry.warm)
        runner_set_patience(inquiry.warm, 0);
    if (pinned)
        sched_setaffinity(0, sizeof cores, &cores);
    return finding;
}
