#include "hunt.h"

#include "base/message.h"
#include "base/self.h"
#include "coverage.h"
#include "sites/sites.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum {
    /* A run is suspected of a livelock at this many times the effort of the longest that passed,
     * and at no less than the least limit, which leaves room for several holds to expire. */
    LIMIT_FACTOR = 20,
    LEAST_LIMIT = 1000 * 1000,
    FIRST_LIMIT = 20 * LEAST_LIMIT,
    PROGRESS_NANOSECONDS = 200 * 1000 * 1000,
    /* A failure that comes at once is found before a second job could have started. */
    ALONE_NANOSECONDS = 3 * 1000 * 1000
};

struct job {
    struct hunt *hunt;
    unsigned index;
    pthread_t thread;
    bool started;
    struct runner *runner;
};

struct hunt {
    const struct target *target;
    const struct hunt_settings *settings;
    struct search *search;
    struct focus *focus;
    struct job *jobs;
    uint64_t start;
    bool on_terminal;
    bool fresh_only;
    GMutex reporting;
    uint64_t refused_cause; /* for which on_failure gave an error */

    GMutex lock; /* guards the rest */
    struct coverage *coverage;
    GHashTable *causes; /* to how many runs had each */
    uint64_t claimed;
    uint64_t runs;
    uint64_t longest_pass; /* in effort, plus 1; 0 before the first */
    uint64_t shown;
    uint64_t end;
    bool found;
    bool stopping;
    GError *error;
};

static void clear_progress(const struct hunt *hunt)
{
    if (hunt->shown)
        fputs("\r\033[K", stderr);
}

static void show_progress(struct hunt *hunt)
{
    const uint64_t age = self_elapsed() - hunt->start, limit = hunt->settings->time;
    if (!hunt->on_terminal || age - hunt->shown < PROGRESS_NANOSECONDS ||
        !g_mutex_trylock(&hunt->reporting))
        return;
    hunt->shown = age;
    g_autofree char *left =
        limit ? g_strdup_printf(", %.0f s left", (double)(limit - MIN(limit, age)) / 1e9) : NULL;
    fprintf(stderr, "\r\033[Kjostle: %" PRIu64 " runs, %.0f a second%s", hunt->runs,
            (double)hunt->runs * 1e9 / (double)age, left ? left : "");
    g_mutex_unlock(&hunt->reporting);
}

/* With the lock held. */
static void stop(struct hunt *hunt, const struct job *finder)
{
    hunt->stopping = true;
    for (unsigned i = 0; i < hunt->settings->search.jobs; i++)
        if (hunt->jobs[i].runner && &hunt->jobs[i] != finder)
            runner_cancel(hunt->jobs[i].runner);
}

/* Takes one run from the budget, and gives its limit. */
static bool claim_run(struct hunt *hunt, uint64_t *limit)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&hunt->lock);
    const struct hunt_settings *settings = hunt->settings;
    if (hunt->stopping || (settings->runs && hunt->claimed >= settings->runs) ||
        (settings->time && hunt->claimed && self_elapsed() - hunt->start >= settings->time))
        return false;
    hunt->claimed++;
    *limit = hunt->longest_pass ? MAX(LEAST_LIMIT, LIMIT_FACTOR * hunt->longest_pass) : FIRST_LIMIT;
    return true;
}

static void count_run(struct hunt *hunt, const struct run_result *result)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&hunt->lock);
    if (hunt->stopping)
        return;
    hunt->runs += result->executions;
    hunt->claimed += result->executions - 1;
    if (result->failure.kind == FAILURE_NONE)
        hunt->longest_pass = MAX(hunt->longest_pass, result->totals.effort + 1);
    coverage_add(hunt->coverage, result);
    show_progress(hunt);
}

/* A run that passed its limit is a livelock only if it also passes a far greater one. Until some
 * run has passed, nothing says how long the target should take, so only real time limits it. */
static const struct run_result *try_for_longer(struct job *job, const struct run_plan *first,
                                               const struct run_result *result, GError **error)
{
    g_autoptr(GArray) schedule = run_schedule(result);
    struct run_plan plan = {
        .arming = first->arming, .log_capacity = first->log_capacity, .fresh = first->fresh};
    uint64_t limit = first->step_limit;
    if (!__atomic_load_n(&job->hunt->longest_pass, __ATOMIC_RELAXED)) {
        result = runner_run(job->runner, &plan, error);
        if (!result || result->failure.kind != FAILURE_NONE || schedule->len == 0)
            return result;
        limit = MAX(LEAST_LIMIT, LIMIT_FACTOR * result->totals.effort);
        count_run(job->hunt, result);
    }
    plan.interventions = (const struct intervention *)schedule->data;
    plan.count = schedule->len;
    plan.step_limit = limit * LIVELOCK_MARGIN;
    result = runner_run(job->runner, &plan, error);
    if (!result ||
        (result->failure.kind != FAILURE_LIVELOCK && result->failure.kind != FAILURE_TIMEOUT))
        return result;
    plan.step_limit = limit; /* which makes for quick replays */
    return runner_run(job->runner, &plan, error);
}

bool hunt_ignores(const struct hunt_settings *settings, uint64_t cause)
{
    for (guint i = 0; settings->ignored && i < settings->ignored->len; i++)
        if (g_array_index(settings->ignored, uint64_t, i) == cause)
            return true;
    return false;
}

static bool report_failure(struct job *job, const struct run_result *result, GError **error)
{
    struct hunt *hunt = job->hunt;
    const struct hunt_settings *settings = hunt->settings;
    const uint64_t cause = result->failure.cause;
    g_mutex_lock(&hunt->lock);
    const struct sighting sighting = {job->runner, result,
                                      hunt->runs,  (double)self_elapsed() / 1e9,
                                      job->index,  hunt->fresh_only};
    const uint64_t seen = hunt_times_seen(hunt, cause);
    const bool is_new = !seen && !hunt->stopping && !hunt_ignores(settings, cause);
    g_hash_table_insert(hunt->causes, GSIZE_TO_POINTER(cause), GSIZE_TO_POINTER(seen + 1));
    hunt->found |= is_new;
    if (is_new && !settings->keep_going)
        stop(hunt, job);
    g_mutex_unlock(&hunt->lock);
    if (!is_new)
        return true;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&hunt->reporting);
    clear_progress(hunt);
    if (settings->on_failure(&sighting, settings->data, error))
        return true;
    hunt->refused_cause = cause;
    return false;
}

static bool check_first_run(const struct hunt *hunt, const struct run_result *result,
                            GError **error)
{
    return result->failure.kind != FAILURE_NONE ||
           coverage_check_symbols(hunt->coverage, result, error);
}

static bool run_once(struct job *job, uint64_t limit, bool first, GError **error)
{
    struct hunt *hunt = job->hunt;
    struct run_plan plan = {.step_limit = limit};
    uint32_t log_capacity = 0;
    search_plan(hunt->search, job->index, &plan);
    plan.fresh |= hunt->fresh_only;
    plan.arming = focus_arming(hunt->focus, &log_capacity);
    plan.log_capacity = MAX(plan.log_capacity, log_capacity);
    const struct run_result *result = runner_run(job->runner, &plan, error);
    if (result) {
        search_learn(hunt->search, job->index, result);
        focus_learn(hunt->focus, result);
        if (result->failure.kind == FAILURE_LIVELOCK &&
            !hunt_ignores(hunt->settings, result->failure.cause))
            result = try_for_longer(job, &plan, result, error);
    }
    if (result)
        count_run(hunt, result);
    const bool fine = result && (!first || check_first_run(hunt, result, error)) &&
                      (result->failure.kind == FAILURE_NONE || report_failure(job, result, error));
    arming_unref(plan.arming);
    return fine;
}

static void *work(void *data)
{
    struct job *job = data;
    struct hunt *hunt = job->hunt;
    if (job->index > 0)
        g_usleep(ALONE_NANOSECONDS / 1000);
    g_autoptr(GError) error = NULL;
    uint64_t limit = 0;
    for (bool first = true; !error && claim_run(hunt, &limit); first = false) {
        if (first) {
            struct runner *runner = runner_new(hunt->target, job->index, &error);
            __atomic_store_n(&job->runner, runner, __ATOMIC_SEQ_CST);
        }
        if (job->runner && !__atomic_load_n(&hunt->stopping, __ATOMIC_SEQ_CST))
            run_once(job, limit, first && job->index == 0, &error);
    }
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
    hunt->end = self_elapsed();
    for (unsigned i = 0; i < count; i++)
        runner_free(hunt->jobs[i].runner);
    g_free(hunt->jobs);
    clear_progress(hunt);
}

/* The run that misled the hunt, and those that were stopped for it, go back into the budget. */
static void resume_without_forking(struct hunt *hunt)
{
    say("%s", hunt->error->message);
    g_clear_error(&hunt->error);
    g_hash_table_remove(hunt->causes, GSIZE_TO_POINTER(hunt->refused_cause));
    hunt->fresh_only = true;
    hunt->found = hunt->stopping = false;
    hunt->claimed = --hunt->runs;
    run_jobs(hunt);
}

static bool check_tested(const struct hunt *hunt, GError **error)
{
    const char *filter = sites_unmatched_filter(hunt->settings->site_filters);
    if (filter)
        return fail(error,
                    "--sites '%s' names no module or function of the target; check its spelling",
                    filter);
    return coverage_check(hunt->coverage, error);
}

struct hunt *hunt_run(const struct target *target, const struct hunt_settings *settings,
                      GError **error)
{
    struct search *search = search_new(&settings->search, error);
    if (!search)
        return NULL;
    g_autoptr(hunt_t) hunt = g_new0(struct hunt, 1);
    hunt->target = target;
    hunt->settings = settings;
    hunt->search = search;
    hunt->focus = focus_new(settings->site_filters);
    hunt->coverage = coverage_new(target);
    hunt->causes = g_hash_table_new(NULL, NULL);
    hunt->start = self_elapsed();
    hunt->on_terminal = isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    run_jobs(hunt);
    if (g_error_matches(hunt->error, JOSTLE_ERROR, ERROR_NEEDS_FRESH_RUNS))
        resume_without_forking(hunt);
    if (hunt->error) {
        g_propagate_error(error, g_steal_pointer(&hunt->error));
        return NULL;
    }
    return hunt->found || check_tested(hunt, error) ? g_steal_pointer(&hunt) : NULL;
}

void hunt_free(struct hunt *hunt)
{
    search_free(hunt->search);
    focus_free(hunt->focus);
    coverage_free(hunt->coverage);
    g_hash_table_unref(hunt->causes);
    g_free(hunt);
}

uint64_t hunt_runs(const struct hunt *hunt)
{
    return hunt->runs;
}

double hunt_seconds(const struct hunt *hunt)
{
    return (double)hunt->end / 1e9;
}

uint64_t hunt_times_seen(const struct hunt *hunt, uint64_t cause)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(hunt->causes, GSIZE_TO_POINTER(cause)));
}

void hunt_print_summary(const struct hunt *hunt)
{
    struct search_summary summary = {0};
    search_summarize(hunt->search, &summary);
    coverage_print(hunt->coverage, &summary);
}
