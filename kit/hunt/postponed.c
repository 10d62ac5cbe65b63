#include "postponed.h"

#include "base/message.h"
#include "base/self.h"
#include "sites/sites.h"

enum {
    /* A state that comes round again has nearly always done so in this many times as long as the
     * run took to reach its limit, plus the time to start afresh. */
    PROOF_FACTOR = 3,
    START_NANOSECONDS = 30 * 1000 * 1000,
    /* The search goes on for this fraction of --timeout, so little is lost if it finds nothing. */
    WAIT_DIVISOR = 10
};

struct postponed_run {
    GArray *schedule;
    struct arming *arming;
};

static void keep(struct postponed *postponed, GArray *schedule, struct arming *arming,
                 uint64_t wait)
{
    struct postponed_run *run = g_new(struct postponed_run, 1);
    *run = (struct postponed_run){g_array_ref(schedule), arming_ref(arming)};
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&postponed->lock);
    g_queue_push_tail(&postponed->runs, run);
    if (!postponed->due)
        __atomic_store_n(&postponed->due, self_elapsed() + wait, __ATOMIC_RELAXED);
}

const struct run_result *postponed_judge(struct postponed *postponed, struct hang_judge *judge,
                                         struct runner *runner, const struct run_plan *plan,
                                         const struct run_result *result, GError **error)
{
    const uint64_t wait = runner_target(runner)->timeout / WAIT_DIVISOR;
    const uint64_t patience = PROOF_FACTOR * result->real_time + START_NANOSECONDS;
    const uint64_t due = __atomic_load_n(&postponed->due, __ATOMIC_RELAXED);
    if ((due && self_elapsed() >= due) || result->failure.kind != FAILURE_LIVELOCK ||
        !hang_has_seen_pass(judge) || wait < patience)
        return hang_judge_run(judge, runner, plan, result, error);
    g_autoptr(GArray) schedule = run_schedule(result);
    if (!due) {
        g_autoptr(GError) problem = NULL;
        runner_set_patience(runner, patience);
        result = hang_judge_run(judge, runner, plan, result, &problem);
        runner_set_patience(runner, 0);
        if (result)
            return result;
        if (!g_error_matches(problem, JOSTLE_ERROR, ERROR_INTERRUPTED) || self_interrupted()) {
            g_propagate_error(error, g_steal_pointer(&problem));
            return NULL;
        }
    }
    keep(postponed, schedule, plan->arming, wait);
    return NULL;
}

GArray *postponed_take(struct postponed *postponed, bool now, struct arming **arming)
{
    const uint64_t due = __atomic_load_n(&postponed->due, __ATOMIC_RELAXED);
    if (!due || (!now && self_elapsed() < due))
        return NULL;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&postponed->lock);
    __atomic_store_n(&postponed->due, MIN(due, self_elapsed()), __ATOMIC_RELAXED);
    g_autofree struct postponed_run *run = g_queue_pop_head(&postponed->runs);
    if (!run)
        return NULL;
    *arming = run->arming;
    return run->schedule;
}

void postponed_clear(struct postponed *postponed)
{
    struct arming *arming;
    for (GArray *schedule; (schedule = postponed_take(postponed, true, &arming));) {
        g_array_unref(schedule);
        arming_unref(arming);
    }
}
