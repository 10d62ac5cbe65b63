#include "judge.h"

#include "base/message.h"
#include "known.h"

/* A cause that no replay repeated may come again under a schedule that does repeat. Each try
 * costs ten replays, so there are few. */
enum { SECOND_CHANCES = 3 };

static void show_progress(struct hunt *hunt)
{
    if (!hunt->jobs || !g_mutex_trylock(&hunt->reporting))
        return;
    live_line_show_runs(&hunt->line, hunt->runs);
    g_mutex_unlock(&hunt->reporting);
}

void judge_end_jobs(struct hunt *hunt, const struct job *finder)
{
    hunt->stopping = true;
    for (unsigned i = 0; hunt->jobs && i < hunt->settings->search.jobs; i++)
        if (hunt->jobs[i].runner && i != finder->index) {
            runner_cancel(hunt->jobs[i].runner);
            late_cancel(hunt->late, i);
        }
}

void judge_count_run(struct hunt *hunt, const struct run_result *result)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&hunt->lock);
    if (hunt->stopping)
        return;
    /* A first run that outlasts the whole budget has only shown the search what there is to try. */
    hunt->disturbed |= result->totals.fired && (hunt->runs || !hunt_is_out_of_time(hunt));
    hunt->runs++;
    hunt->passed_runs += result->failure.kind == FAILURE_NONE;
    if (result->failure.kind == FAILURE_NONE)
        hang_note_pass(&hunt->hangs, result);
    coverage_add(hunt->coverage, result);
    show_progress(hunt);
}

bool judge_is_new_hang(struct hunt *hunt, const struct run_result *result)
{
    if (!failure_is_hang(result->failure.kind))
        return false;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&hunt->lock);
    return !hunt_times_seen(hunt, result->failure.cause) &&
           !failure_is_known(hunt->settings->ignored, result, &result->failure);
}

const struct run_result *judge_hang(const struct job *job, const struct run_plan *plan,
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
        judge_end_jobs(hunt, job);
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

bool judge_run(struct job *job, const struct run_result *result, GError **error)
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

bool judge_take_back(struct hunt *hunt, GError **error)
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
