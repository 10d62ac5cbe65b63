#include "step.h"

#include "judge.h"
#include "record/analysis.h"
#include "sites/sites.h"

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
    const uint32_t kinds = coverage_code_without_points(hunt->coverage);
    const bool wanted = kinds && !hunt->probed && !hunt->stopping;
    hunt->probed |= wanted;
    g_mutex_unlock(&hunt->lock);
    if (!wanted)
        return true;
    const struct run_plan plan = {
        .arming = base->arming, .step_limit = base->step_limit, .finds_generated_code = kinds};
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
    if (hunt->repeated || hunt->stopping || hunt_is_out_of_time(hunt) ||
        (budget->runs && hunt->claimed >= budget->runs) ||
        hunt->runs < (ends_soon ? LEAST_RUNS_BEFORE_REPEAT : RUNS_BEFORE_REPEAT))
        return false;
    hunt->claimed++;
    return hunt->repeated = true;
}

bool step_run(const struct job *owner, bool first, GError **error)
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
    if (result && judge_is_new_hang(hunt, result))
        result = judge_hang(job, &plan, result, error);
    if (result)
        judge_count_run(hunt, result);
    if (result && claim_repeat(hunt, result) &&
        (result = repeat_run(job->runner, &plan, result, &hunt->parting, error)))
        judge_count_run(hunt, result);
    const bool fine = result && (!first || check_first_run(hunt, result, error)) &&
                      judge_run(job, result, error) && probe_generated_code(job, &plan, error);
    arming_unref(plan.arming);
    return fine;
}

void step_settle_postponed(struct job *job, bool now, GError **error)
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
        if (result && judge_is_new_hang(hunt, result))
            result = judge_hang(job, &plan, result, error);
        if (result) {
            judge_count_run(hunt, result);
            judge_run(job, result, error);
        }
        arming_unref(plan.arming);
    }
}
