#include "hunt.h"

#include "base/message.h"
#include "base/self.h"
#include "coverage.h"
#include "crashes.h"
#include "hang.h"
#include "known.h"
#include "late.h"
#include "live_line.h"
#include "postponed.h"
#include "record/analysis.h"
#include "sites/sites.h"

#include <pthread.h>

enum {
    /* A cause that no replay repeated may come again under a schedule that does repeat. Each try
     * costs ten replays, so there are few. */
    SECOND_CHANCES = 3,
    /* The first job's head start. A failure that comes at once is found sooner if no other job
     * competes with it for the patches and the processors. */
    HEAD_START_MICROSECONDS = 3000
};

struct job {
    struct hunt *hunt;
    unsigned index;
    pthread_t thread;
    bool started;
    uint64_t run_end; /* of its latest planned run, by self_elapsed; what follows only confirms */
    struct runner *runner;
};

struct hunt {
    const struct target *target;
    const struct hunt_settings *settings;
    struct search *search;
    struct late_search *late;
    struct focus *focus;
    struct crash_watch *crashes;
    struct hang_judge hangs;
    struct postponed postponed;
    struct job *jobs;
    struct budget budget;
    uint64_t start; /* of the budget, by self_elapsed */
    bool fresh_only;
    GMutex reporting;
    struct live_line line;
    uint64_t refused_cause; /* for which on_failure gave an error */

    GMutex lock; /* guards the rest */
    struct coverage *coverage;
    GHashTable *causes; /* to how many runs had each */
    uint64_t claimed;   /* runs taken from the budget */
    uint64_t runs;
    uint64_t passed_runs;
    uint64_t ignored_runs;
    uint64_t runs_before; /* the budget began */
    uint64_t unconfirmed; /* failures that were taken back */
    uint64_t found;       /* causes */
    struct parting parting;
    bool planned;         /* some run has been */
    bool had_its_runs;    /* the budget in runs was spent */
    bool disturbed;       /* some run has been, in time to count */
    bool repeated;        /* some run has been, to see whether it goes the same way */
    bool probed;          /* for generated code */
    bool has_more_causes; /* the latest failing run showed more than could be reported */
    bool stopping;
    GError *error;
};

static void show_progress(struct hunt *hunt)
{
    if (!hunt->jobs || !g_mutex_trylock(&hunt->reporting))
        return;
    live_line_show_runs(&hunt->line, hunt->runs);
    g_mutex_unlock(&hunt->reporting);
}

/* With the lock held. */
static void stop(struct hunt *hunt, const struct job *finder)
{
    hunt->stopping = true;
    for (unsigned i = 0; hunt->jobs && i < hunt->settings->search.jobs; i++)
        if (hunt->jobs[i].runner && i != finder->index) {
            runner_cancel(hunt->jobs[i].runner);
            late_cancel(hunt->late, i);
        }
}

static bool is_out_of_time(const struct hunt *hunt)
{
    return hunt->budget.time && self_elapsed() - hunt->start >= hunt->budget.time;
}

static bool is_complete(const struct hunt *hunt)
{
    return coverage_is_complete(hunt->coverage) && !hunt->has_more_causes;
}

/* Takes one run from the budget. */
static bool claim_run(struct hunt *hunt)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&hunt->lock);
    if (hunt->stopping ||
        (hunt->budget.runs ? hunt->claimed >= hunt->budget.runs : is_complete(hunt)))
        return false;
    if (hunt->claimed && is_out_of_time(hunt))
        return false;
    hunt->claimed++;
    return true;
}

static void count_run(struct hunt *hunt, const struct run_result *result)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&hunt->lock);
    if (hunt->stopping)
        return;
    /* A first run that outlasts the whole budget has only shown the search what there is to try. */
    hunt->disturbed |= result->totals.fired && (hunt->runs || !is_out_of_time(hunt));
    hunt->runs++;
    hunt->passed_runs += result->failure.kind == FAILURE_NONE;
    if (result->failure.kind == FAILURE_NONE)
        hang_note_pass(&hunt->hangs, result);
    coverage_add(hunt->coverage, result);
    show_progress(hunt);
}

/* Whether a run that has not ended is worth running on: one of its kind has yet to be judged. */
static bool is_new_hang(struct hunt *hunt, const struct run_result *result)
{
    if (!failure_is_hang(result->failure.kind))
        return false;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&hunt->lock);
    return !hunt_times_seen(hunt, result->failure.cause) &&
           !failure_is_known(hunt->settings->ignored, result, &result->failure);
}

/* NULL with no error if the run is postponed. It is counted when it is judged. */
static const struct run_result *judge_hang(const struct job *job, const struct run_plan *plan,
                                           const struct run_result *result, GError **error)
{
    struct hunt *hunt = job->hunt;
    if (hunt->jobs && g_mutex_trylock(&hunt->reporting)) {
        live_line_show_long_run(&hunt->line);
        g_mutex_unlock(&hunt->reporting);
    }
    if (!hunt->jobs || hunt->settings->keep_going)
        return hang_judge_run(&hunt->hangs, job->runner, plan, result, error);
    return postponed_judge(&hunt->postponed, &hunt->hangs, job->runner, plan, result, error);
}

/* With the lock held. Counts the run for each of its causes, and gives the first that is new. */
static const struct failure *count_causes(struct hunt *hunt, const struct run_result *result,
                                          const struct failure *failures, size_t count)
{
    const struct failure *first_new = NULL;
    size_t ignored = 0;
    hunt->has_more_causes = false;
    for (const struct failure *failure = failures; failure < failures + count; failure++) {
        const uint64_t seen = hunt_times_seen(hunt, failure->cause);
        if (!seen && failure_is_known(hunt->settings->ignored, result, failure)) {
            ignored++;
        } else if (!seen && (first_new || hunt->stopping)) {
            hunt->has_more_causes = true;
        } else {
            first_new = seen ? first_new : failure;
            g_hash_table_insert(hunt->causes, GSIZE_TO_POINTER(failure->cause),
                                GSIZE_TO_POINTER(seen + 1));
        }
    }
    hunt->ignored_runs += ignored == count;
    return first_new;
}

static bool report_failures(struct job *job, const struct run_result *result,
                            const struct failure *failures, size_t count, GError **error)
{
    struct hunt *hunt = job->hunt;
    const struct hunt_settings *settings = hunt->settings;
    g_mutex_lock(&hunt->lock);
    const struct failure *failure = count_causes(hunt, result, failures, count);
    const uint64_t runs = hunt->runs;
    hunt->found += failure != NULL;
    if (failure && !settings->keep_going)
        stop(hunt, job);
    g_mutex_unlock(&hunt->lock);
    if (!failure)
        return true;
    const struct run_result focused = run_focus(result, failure);
    const struct failed_run failed = {
        job->runner,     &focused, runs, (double)job->run_end / 1e9, runner_job(job->runner),
        hunt->fresh_only};
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&hunt->reporting);
    live_line_clear(&hunt->line);
    if (settings->on_failure(&failed, settings->data, error))
        return true;
    hunt->refused_cause = focused.failure.cause;
    return false;
}

static bool judge_run(struct job *job, const struct run_result *result, GError **error)
{
    g_autoptr(GArray) crashes = g_array_new(false, false, sizeof(struct failure));
    if (result->failure.kind == FAILURE_NONE &&
        !(result = crash_watch_judge(job->hunt->crashes, job->runner, result, crashes, error)))
        return false;
    if (crashes->len)
        return report_failures(job, result, (const struct failure *)(void *)crashes->data,
                               crashes->len, error);
    return result->failure.kind == FAILURE_NONE ||
           report_failures(job, result, result->failures, result->failure_count, error);
}

static bool check_first_run(const struct hunt *hunt, const struct run_result *result,
                            GError **error)
{
    return result->failure.kind != FAILURE_NONE ||
           coverage_check_symbols(hunt->coverage, result, error);
}

/* All but what the search chooses. Its log's capacity is 0 unless the focus needs the log. */
static struct run_plan start_plan(struct hunt *hunt)
{
    struct run_plan plan = {.fresh = hunt->fresh_only};
    hang_set_limits(&hunt->hangs, &plan);
    plan.arming = hunt->focus ? focus_arming(hunt->focus, &plan.log_capacity)
                              : arming_ref(hunt->settings->arming);
    return plan;
}

static const struct run_result *run_whole(const struct job *job, struct run_plan *plan,
                                          GError **error)
{
    struct hunt *hunt = job->hunt;
    const uint32_t log_capacity = MAX(plan->log_capacity, ANALYSIS_LOG_CAPACITY);
    if (!hunt->settings->undisturbed_first ||
        __atomic_exchange_n(&hunt->planned, true, __ATOMIC_RELAXED))
        search_plan(hunt->search, job->index, plan);
    plan->log_capacity = MAX(plan->log_capacity, log_capacity);
    const struct run_result *result = runner_run(job->runner, plan, error);
    if (!result)
        return NULL;
    search_learn(hunt->search, job->index, result);
    if (hunt->focus)
        focus_learn(hunt->focus, result);
    late_note_whole_run(hunt->late, job->index, job->runner, result);
    return result;
}

/* The focus's surveys and the sweep need whole runs, and hunt_step has no runner but its caller's.
 */
static bool may_run_late(struct hunt *hunt, const struct run_plan *plan)
{
    struct search_summary summary = {.swept = true};
    if (hunt->settings->search.sweep_injectors)
        search_summarize(hunt->search, &summary);
    return hunt->jobs && !plan->log_capacity && summary.swept;
}

/* Once, for a target that has threads and makes code, unless an adapter gives that code points. */
static bool probe_generated_code(struct job *job, const struct run_plan *base, GError **error)
{
    struct hunt *hunt = job->hunt;
    g_mutex_lock(&hunt->lock);
    const bool wanted =
        !hunt->probed && !hunt->stopping && coverage_may_miss_generated_code(hunt->coverage);
    hunt->probed |= wanted;
    g_mutex_unlock(&hunt->lock);
    if (!wanted)
        return true;
    const struct run_plan plan = {
        .arming = base->arming, .step_limit = base->step_limit, .finds_generated_code = true};
    const struct run_result *result = runner_run(job->runner, &plan, error);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&hunt->lock);
    hunt->probed = result;
    if (result)
        coverage_add_notes(hunt->coverage, result);
    return result;
}

/* Takes one run from the budget, if it is time to repeat one: once that costs little beside the
 * runs so far, or before a small budget ends. */
static bool claim_repeat(struct hunt *hunt, const struct run_result *result)
{
    enum { RUNS_BEFORE_REPEAT = 64, LEAST_RUNS_BEFORE_REPEAT = 4 };
    if (__atomic_load_n(&hunt->repeated, __ATOMIC_RELAXED) || hunt->target->free_mode ||
        !repeat_is_worthwhile(result))
        return false;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&hunt->lock);
    const struct budget *budget = &hunt->budget;
    const bool ends_soon =
        (budget->runs && hunt->claimed + hunt->settings->search.jobs >= budget->runs) ||
        (budget->time && self_elapsed() - hunt->start >= budget->time / 2);
    if (hunt->repeated || hunt->stopping || is_out_of_time(hunt) ||
        (budget->runs && hunt->claimed >= budget->runs) ||
        hunt->runs < (ends_soon ? LEAST_RUNS_BEFORE_REPEAT : RUNS_BEFORE_REPEAT))
        return false;
    hunt->claimed++;
    return hunt->repeated = true;
}

static bool run_once(const struct job *owner, bool first, GError **error)
{
    struct hunt *hunt = owner->hunt;
    struct run_plan plan = start_plan(hunt);
    const struct run_result *result = NULL;
    struct runner *late = may_run_late(hunt, &plan)
                              ? late_run(hunt->late, owner->index, &plan, &result, error)
                              : NULL;
    struct job *job =
        &(struct job){.hunt = hunt, .index = owner->index, .runner = late ? late : owner->runner};
    if (!late)
        result = run_whole(job, &plan, error);
    job->run_end = self_elapsed();
    if (result && is_new_hang(hunt, result))
        result = judge_hang(job, &plan, result, error);
    if (result)
        count_run(hunt, result);
    if (result && claim_repeat(hunt, result) &&
        (result = repeat_run(job->runner, &plan, result, &hunt->parting, error)))
        count_run(hunt, result);
    const bool fine = result && (!first || check_first_run(hunt, result, error)) &&
                      judge_run(job, result, error) && probe_generated_code(job, &plan, error);
    arming_unref(plan.arming);
    return fine;
}

/* Runs again, and judges, the postponed runs that are due, or with `now` all of them. */
static void settle_postponed(struct job *job, bool now, GError **error)
{
    struct hunt *hunt = job->hunt;
    while (job->runner && !*error && !__atomic_load_n(&hunt->stopping, __ATOMIC_SEQ_CST)) {
        struct run_plan plan = {.log_capacity = ANALYSIS_LOG_CAPACITY, .fresh = true};
        g_autoptr(GArray) schedule = postponed_take(&hunt->postponed, now, &plan.arming);
        if (!schedule)
            return;
        plan.interventions = (const struct intervention *)(void *)schedule->data;
        plan.count = schedule->len;
        hang_set_limits(&hunt->hangs, &plan);
        const struct run_result *result = runner_run(job->runner, &plan, error);
        job->run_end = self_elapsed();
        if (result && is_new_hang(hunt, result))
            result = judge_hang(job, &plan, result, error);
        if (result) {
            count_run(hunt, result);
            judge_run(job, result, error);
        }
        arming_unref(plan.arming);
    }
}

static void *work(void *data)
{
    struct job *job = data;
    struct hunt *hunt = job->hunt;
    if (job->index > 0)
        g_usleep(HEAD_START_MICROSECONDS);
    g_autoptr(GError) error = NULL;
    for (bool first = true; !error && claim_run(hunt); first = false) {
        if (first) {
            struct runner *runner = runner_new(hunt->target, job->index, &error);
            __atomic_store_n(&job->runner, runner, __ATOMIC_SEQ_CST);
        }
        if (job->runner && !__atomic_load_n(&hunt->stopping, __ATOMIC_SEQ_CST))
            run_once(job, first && job->index == 0, &error);
        settle_postponed(job, false, &error);
    }
    settle_postponed(job, true, &error);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&hunt->lock);
    const bool interrupted = g_error_matches(error, JOSTLE_ERROR, ERROR_INTERRUPTED);
    if (error && !hunt->error && !(interrupted && hunt->found))
        hunt->error = g_steal_pointer(&error);
    if (hunt->error && !hunt->stopping)
        stop(hunt, job);
    return NULL;
}

static void run_jobs(struct hunt *hunt)
{
    const unsigned count = hunt->settings->search.jobs;
    hunt->jobs = g_new0(struct job, count);
    for (unsigned i = 0; i < count; i++)
        hunt->jobs[i] = (struct job){.hunt = hunt, .index = i};
    for (unsigned i = 1; i < count; i++)
        hunt->jobs[i].started =
            pthread_create(&hunt->jobs[i].thread, NULL, work, &hunt->jobs[i]) == 0;
    work(&hunt->jobs[0]);
    for (unsigned i = 1; i < count; i++)
        if (hunt->jobs[i].started)
            pthread_join(hunt->jobs[i].thread, NULL);
    for (unsigned i = 0; i < count; i++)
        runner_free(hunt->jobs[i].runner);
    late_rest(hunt->late);
    g_clear_pointer(&hunt->jobs, g_free);
    live_line_clear(&hunt->line);
}

/* Clears an error which says that the latest failure did not hold up, so that the hunt can go on.
 * The runs that were stopped for it go back into the budget, as does one that forking misled. */
static bool take_back(struct hunt *hunt, GError **error)
{
    if (!*error)
        return false;
    const bool forking = g_error_matches(*error, JOSTLE_ERROR, ERROR_NEEDS_FRESH_RUNS);
    if (!forking && !g_error_matches(*error, JOSTLE_ERROR, ERROR_UNCONFIRMED))
        return false;
    if (forking)
        say("%s", (*error)->message);
    g_clear_error(error);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&hunt->lock);
    hunt->unconfirmed += !forking;
    if (forking || hunt->unconfirmed <= SECOND_CHANCES)
        g_hash_table_remove(hunt->causes, GSIZE_TO_POINTER(hunt->refused_cause));
    hunt->fresh_only |= forking;
    hunt->found--;
    hunt->stopping = false;
    hunt->runs -= forking;
    hunt->claimed = hunt->runs - hunt->runs_before;
    return true;
}

bool hunt_step(struct hunt *hunt, struct runner *runner, unsigned job, GError **error)
{
    g_autoptr(GError) problem = NULL;
    run_once(&(struct job){.hunt = hunt, .index = job, .runner = runner}, false, &problem);
    take_back(hunt, &problem);
    if (!problem)
        return true;
    g_propagate_error(error, g_steal_pointer(&problem));
    return false;
}

void hunt_had_its_runs(struct hunt *hunt)
{
    hunt->had_its_runs = true;
}

bool hunt_is_over(struct hunt *hunt)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&hunt->lock);
    return hunt->stopping || is_complete(hunt);
}

bool hunt_check_tested(const struct hunt *hunt, GError **error)
{
    return sites_check_filters(hunt->settings->site_filters, error) &&
           coverage_check(hunt->coverage, error);
}

const char *hunt_doubt(const struct hunt *hunt)
{
    const char *doubt = coverage_doubt(hunt->coverage);
    doubt = doubt ? doubt : crash_watch_doubt(hunt->crashes);
    if (doubt || hunt->disturbed || hunt->had_its_runs ||
        (hunt->runs && !coverage_had_choice(hunt->coverage)))
        return doubt;
    return "the time ended before any disturbed run, so no other order was tried; raise --time";
}

struct hunt *hunt_new(const struct target *target, const struct hunt_settings *settings,
                      GError **error)
{
    struct search *search = search_new(&settings->search, error);
    if (!search)
        return NULL;
    struct hunt *hunt = g_new0(struct hunt, 1);
    hunt->target = target;
    hunt->settings = settings;
    hunt->search = search;
    hunt->late = late_new(target, &settings->search);
    hunt->focus = settings->arming ? NULL : focus_new(settings->site_filters);
    hunt->crashes = crash_watch_new();
    hunt->coverage = coverage_new(target);
    hunt->causes = g_hash_table_new(NULL, NULL);
    return hunt;
}

bool hunt_continue(struct hunt *hunt, struct budget budget, GError **error)
{
    hunt->budget = budget;
    hunt->start = self_elapsed();
    hunt->runs_before = hunt->runs;
    hunt->claimed = 0;
    hunt->line = live_line_start(budget.time, hunt->runs);
    hunt->stopping = false;
    run_jobs(hunt);
    while (take_back(hunt, &hunt->error))
        run_jobs(hunt);
    hunt->had_its_runs = budget.runs && hunt->claimed >= budget.runs;
    if (!hunt->error)
        return true;
    g_propagate_error(error, g_steal_pointer(&hunt->error));
    return false;
}

void hunt_free(struct hunt *hunt)
{
    search_free(hunt->search);
    late_free(hunt->late);
    g_clear_pointer(&hunt->focus, focus_free);
    crash_watch_free(hunt->crashes);
    postponed_clear(&hunt->postponed);
    coverage_free(hunt->coverage);
    g_hash_table_unref(hunt->causes);
    g_free(hunt);
}

struct hunt_summary hunt_summarize(const struct hunt *hunt)
{
    struct search_summary search = {0};
    search_summarize(hunt->search, &search);
    late_summarize(hunt->late, &search);
    return (struct hunt_summary){.runs = hunt->runs,
                                 .passed_runs = hunt->passed_runs,
                                 .ignored_runs = hunt->ignored_runs,
                                 .schedules = search.distinct_schedules,
                                 .still_finding = search.still_finding,
                                 .chances = coverage_chances(hunt->coverage),
                                 .nothing_to_reorder = coverage_is_complete(hunt->coverage)};
}

uint64_t hunt_times_seen(const struct hunt *hunt, uint64_t cause)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(hunt->causes, GSIZE_TO_POINTER(cause)));
}

const struct parting *hunt_parting(const struct hunt *hunt)
{
    return &hunt->parting;
}

void hunt_print_summary(const struct hunt *hunt)
{
    struct search_summary summary = {0};
    search_summarize(hunt->search, &summary);
    late_summarize(hunt->late, &summary);
    coverage_print(hunt->coverage, &summary);
    late_print(hunt->late);
}
