#include "hunt.h"

#include "base/message.h"
#include "judge.h"
#include "sites/sites.h"
#include "step.h"

enum {
    /* The first job's head start. A failure that comes at once is found sooner if no other job
     * competes with it for the patches and the processors. */
    HEAD_START_MICROSECONDS = 3000
};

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
    if (hunt->claimed && hunt_is_out_of_time(hunt))
        return false;
    hunt->claimed++;
    return true;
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
            step_run(job, first && job->index == 0, &error);
        step_settle_postponed(job, false, &error);
    }
    step_settle_postponed(job, true, &error);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&hunt->lock);
    const bool interrupted = g_error_matches(error, JOSTLE_ERROR, ERROR_INTERRUPTED);
    if (error && !hunt->error && !(interrupted && hunt->found))
        hunt->error = g_steal_pointer(&error);
    if (hunt->error && !hunt->stopping)
        judge_end_jobs(hunt, job);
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

bool hunt_step(struct hunt *hunt, struct runner *runner, unsigned job, GError **error)
{
    g_autoptr(GError) problem = NULL;
    step_run(&(struct job){.hunt = hunt, .index = job, .runner = runner}, false, &problem);
    judge_take_back(hunt, &problem);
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
    while (judge_take_back(hunt, &hunt->error))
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
