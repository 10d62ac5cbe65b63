#include "late.h"

#include "base/message.h"
#include "base/quote.h"
#include "late/rebase.h"
#include "late/start_up.h"
#include "plans/shortcut.h"
#include "sites/sites.h"

#include <inttypes.h>

enum {
    /* Most bugs are found sooner than this, and a snapshot costs three runs. */
    WHOLE_RUNS_FIRST = 12,
    /* Runs that take a second or so between them leave time for few more, so it does not wait. */
    MUCH_EFFORT = 20000000,
    FEWEST_WHOLE_RUNS = 2,
    /* After a start-up that was too short, or had no snapshot, it waits this many times as long. */
    RETRY_FACTOR = 8,
    /* A look at a whole run's log is not free either, so the gaps grow by this fraction. */
    LOOK_SPACING = 8,
    /* Costs are in steps. A start-up is worth skipping with this many, and a fifth of the run. */
    LEAST_START_UP = 30000,
    START_UP_FRACTION = 5,
    PROCESS_COST = 15000,
    /* Resuming costs a fork, which grows with the start-up. */
    RESUME_COST = 4000,
    RESUME_FRACTION = 16,
    /* Late runs get up to this many times the work of whole ones, and the other way round once they
     * have stopped finding new orders. */
    LATE_SHARE = 3,
    /* A start-up in which no threads meet has no races, and only its faults need whole runs. */
    LONE_SHARE = 24,
    /* Where something stands in the way, it goes back to the start-up of the start-up. */
    MOST_TRIES = 3
};

struct late_job {
    struct runner *runner;
    struct rebaser *rebaser;
    struct arming *arming; /* of its latest whole run */
    bool has_snapshot;
    bool had_snapshot;
    bool is_long;          /* that run seemed to have a start-up */
    uint64_t first_choice; /* a step, plus 1; 0 if none has been seen with this arming */
    uint64_t whole_runs;
    uint64_t effort;      /* of those */
    uint64_t most_effort; /* of any one */
    uint64_t next_try;
    struct start_up start_up;
    int64_t credit; /* the work that late runs may do before the next whole one */
};

struct late_search {
    const struct target *target;
    struct search_settings settings;
    struct late_job *jobs;
    uint64_t whole_resumed; /* atomic */
    GMutex lock;            /* guards the rest, and the jobs' `runner` */
    struct search *search;  /* NULL until it is needed */
    uint64_t runs;
    unsigned skipped_percent;
    char *obstacle;
};

struct late_search *late_new(const struct target *target, const struct search_settings *settings)
{
    struct late_search *late = g_new0(struct late_search, 1);
    late->target = target;
    late->settings = *settings;
    late->settings.jobs = MAX(settings->jobs, 1);
    late->settings.seed = hash_mix(settings->seed, 1);
    late->settings.near = NULL; /* its occurrences are a whole run's */
    late->settings.sweep_injectors = 0;
    late->jobs = g_new0(struct late_job, late->settings.jobs);
    for (unsigned i = 0; i < late->settings.jobs; i++)
        late->jobs[i].next_try = WHOLE_RUNS_FIRST;
    g_mutex_init(&late->lock);
    return late;
}

static void note_obstacle(struct late_search *late, const struct runner *runner)
{
    const char *obstacle = runner ? runner_snapshot_obstacle(runner) : NULL;
    if (!obstacle)
        return;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&late->lock);
    if (!late->obstacle)
        late->obstacle = printable_text(obstacle);
}

static void end_runner(struct late_search *late, struct late_job *job)
{
    note_obstacle(late, job->runner);
    g_mutex_lock(&late->lock);
    struct runner *runner = g_steal_pointer(&job->runner);
    g_mutex_unlock(&late->lock);
    runner_free(runner);
    job->has_snapshot = false;
}

void late_rest(struct late_search *late)
{
    for (unsigned i = 0; i < late->settings.jobs; i++)
        end_runner(late, &late->jobs[i]);
}

void late_free(struct late_search *late)
{
    late_rest(late);
    for (unsigned i = 0; i < late->settings.jobs; i++) {
        g_clear_pointer(&late->jobs[i].rebaser, rebaser_free);
        g_clear_pointer(&late->jobs[i].arming, arming_unref);
    }
    search_free(late->search);
    g_mutex_clear(&late->lock);
    g_free(late->obstacle);
    g_free(late->jobs);
    g_free(late);
}

void late_cancel(struct late_search *late, unsigned job)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&late->lock);
    if (late->jobs[job].runner)
        runner_cancel(late->jobs[job].runner);
}

static bool is_worth_skipping(struct start_up start_up)
{
    return start_up.work >= MAX(LEAST_START_UP, start_up.whole_work / START_UP_FRACTION);
}

static bool took_shortcut(const struct run_result *result)
{
    for (uint32_t i = 0; i < result->totals.fired; i++)
        if (site_is_shortcut(result->fired[i].intervention.at.site))
            return true;
    return false;
}

/* Only the undisturbed run can tell, but that would cost a whole start-up. */
static bool may_have_start_up(struct late_job *job, const struct run_result *result)
{
    const struct run_totals *totals = &result->totals;
    if ((result->in_place && !result->resumed) || result->failure.kind != FAILURE_NONE ||
        !job->first_choice || job->whole_runs < job->next_try ||
        totals->effort + (uint64_t)(totals->processes - 1) * PROCESS_COST < LEAST_START_UP)
        return false;
    if (job->had_snapshot || run_first_step(result) >= job->first_choice)
        return true;
    struct start_up start_up = start_up_find(result, job->first_choice - 1);
    if (took_shortcut(result))
        start_up.whole_work = MAX(start_up.whole_work, job->most_effort);
    if (is_worth_skipping(start_up))
        return true;
    job->next_try = job->whole_runs + job->whole_runs / LOOK_SPACING;
    return false;
}

/* The work that late runs get for each whole one. The less they skip, the less they are worth
 * what the start-up loses by them. The geometric mean of the time to a bug is least when whole runs
 * get the start-up's share of the bugs over its share of the work. */
static int64_t share_of(struct late_search *late, const struct late_job *job)
{
    struct search_summary summary = {.still_finding = true};
    struct search *search = __atomic_load_n(&late->search, __ATOMIC_ACQUIRE);
    if (search)
        search_summarize(search, &summary);
    const double whole = (double)job->start_up.whole_work,
                 skipped = (double)job->start_up.work / whole;
    if (!job->start_up.has_meetings)
        return (int64_t)(whole * LONE_SHARE);
    const double most = summary.still_finding ? LATE_SHARE : 1.0 / LATE_SHARE;
    const double for_whole_runs = MIN(1 - skipped, job->start_up.risk / skipped);
    return (int64_t)(whole * (1 / MAX(for_whole_runs, 1 / (1 + most)) - 1));
}

void late_note_whole_run(struct late_search *late, unsigned index, const struct runner *runner,
                         const struct run_result *result)
{
    if (result->resumed)
        __atomic_add_fetch(&late->whole_resumed, 1, __ATOMIC_RELAXED);
    else
        note_obstacle(late, runner);
    struct late_job *job = &late->jobs[index];
    const struct run_totals *totals = &result->totals;
    job->whole_runs++;
    job->effort += totals->effort;
    job->most_effort = MAX(job->most_effort, totals->effort);
    if (job->next_try == WHOLE_RUNS_FIRST && job->effort >= MUCH_EFFORT)
        job->next_try = FEWEST_WHOLE_RUNS;
    if (result->arming != job->arming) {
        g_clear_pointer(&job->arming, arming_unref);
        job->arming = arming_ref(result->arming);
        job->first_choice = 0;
    }
    if (result->first_choice)
        job->first_choice = result->first_choice;
    job->is_long = may_have_start_up(job, result);
    if (job->has_snapshot)
        job->credit = MIN(job->credit, 0) + share_of(late, job);
}

/* What comes before the first choice is the same in every run, and the runners skip it anyway. */
static size_t list_start_ups(const struct late_job *job, const struct run_result *result,
                             struct start_up start_ups[MOST_TRIES])
{
    struct run_result part = *result;
    uint64_t whole_work = 0;
    size_t count = 0;
    while (count < MOST_TRIES && result->failure.kind == FAILURE_NONE) {
        part.log_start = run_first_step(result);
        struct start_up found = start_up_find(&part, job->first_choice - 1);
        found.whole_work = whole_work = MAX(whole_work, found.whole_work);
        if (!is_worth_skipping(found))
            break;
        part.totals.steps = found.end;
        start_ups[count++] = found;
    }
    return count;
}

static bool take_snapshot(struct late_search *late, unsigned index, const struct run_plan *base,
                          GError **error)
{
    struct late_job *job = &late->jobs[index];
    if (!job->runner) {
        struct runner *runner = runner_new(late->target, index, NULL);
        if (!runner)
            return true;
        g_mutex_lock(&late->lock);
        job->runner = runner;
        g_mutex_unlock(&late->lock);
    }
    struct run_plan plan = *base;
    plan.log_capacity = MAX_EVENTS;
    plan.fresh = true;
    const struct run_result *result = runner_run(job->runner, &plan, error);
    if (!result)
        return false;
    struct start_up start_ups[MOST_TRIES];
    const size_t count = list_start_ups(job, result, start_ups);
    for (size_t i = 0; i < count && !job->has_snapshot; i++) {
        if (!runner_take_snapshot(job->runner, i == 0 ? result : NULL, start_ups[i].end, error))
            return false;
        job->start_up = start_ups[i];
        job->has_snapshot = runner_prefix(job->runner);
    }
    return true;
}

static void give_up_for_now(struct late_search *late, struct late_job *job)
{
    end_runner(late, job);
    job->next_try = job->whole_runs * RETRY_FACTOR;
}

static struct search *search_of(struct late_search *late)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&late->lock);
    if (!late->search)
        __atomic_store_n(&late->search, search_new(&late->settings, NULL), __ATOMIC_RELEASE);
    return late->search;
}

static void learn(struct late_search *late, unsigned index, const struct prefix *prefix,
                  const struct run_result *result)
{
    struct late_job *job = &late->jobs[index];
    const struct start_up *start_up = &job->start_up;
    search_learn(late->search, index, rebase_result(job->rebaser, prefix, result));
    job->credit -= (int64_t)(RESUME_COST + start_up->work / RESUME_FRACTION +
                             start_up_work_from(result, MIN(prefix->steps, result->totals.steps)));
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&late->lock);
    late->runs += result->resumed;
    late->skipped_percent = (unsigned)(100 * start_up->work / start_up->whole_work);
}

struct runner *late_run(struct late_search *late, unsigned index, const struct run_plan *base,
                        const struct run_result **result, GError **error)
{
    struct late_job *job = &late->jobs[index];
    *result = NULL;
    if (job->has_snapshot && !runner_prefix(job->runner))
        give_up_for_now(late, job);
    if (base->fresh)
        return NULL;
    if (job->has_snapshot && runner_prefix(job->runner)->arming != base->arming)
        job->has_snapshot = false;
    if (!job->has_snapshot) {
        if (base->arming != job->arming || job->whole_runs < job->next_try || !job->is_long ||
            !job->first_choice)
            return NULL;
        if (!take_snapshot(late, index, base, error))
            return job->runner;
        if (!job->has_snapshot)
            give_up_for_now(late, job);
        job->had_snapshot = job->has_snapshot;
        job->credit = job->has_snapshot ? share_of(late, job) : 0;
    }
    if (job->credit <= 0)
        return NULL;
    if (!job->rebaser)
        job->rebaser = rebaser_new();
    struct run_plan plan = *base;
    plan.follows_snapshot = true;
    search_plan(search_of(late), index, &plan);
    rebase_plan(job->rebaser, runner_prefix(job->runner), &plan);
    *result = runner_run(job->runner, &plan, error);
    if (*result && runner_prefix(job->runner))
        learn(late, index, runner_prefix(job->runner), *result);
    return job->runner;
}

void late_summarize(struct late_search *late, struct search_summary *summary)
{
    struct search_summary own = {0};
    if (late->search)
        search_summarize(late->search, &own);
    /* The undisturbed run is the one that both are sure to have made. */
    summary->distinct_schedules += own.distinct_schedules - (own.distinct_schedules > 0);
    summary->still_finding |= own.still_finding;
}

void late_print(const struct late_search *late)
{
    if (late->whole_resumed)
        say("  snapshot: %" PRIu64 " run%s began at the first choice", late->whole_resumed,
            plural(late->whole_resumed));
    if (late->runs)
        say("  snapshot: %" PRIu64
            " run%s began after an undisturbed start-up, which is %u%% of the "
            "work",
            late->runs, plural(late->runs), late->skipped_percent);
    if (late->obstacle)
        say("  snapshot: one was given up, because %s", late->obstacle);
}
