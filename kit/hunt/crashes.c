#include "crashes.h"

#include "sites/sites.h"

/* What became of the children in one run. */
struct fates {
    struct run_plan
        plan; /* that repeats it, but for the interventions; has a reference to its arming */
    GArray *schedule;
    GArray *crashes;       /* of struct failure */
    uint32_t *ids;         /* for each process, its first thread's, which no schedule changes */
    GHashTable *survivors; /* the ids of those that had their chance to crash, and did not */
};

struct crash_watch {
    GMutex lock;
    struct fates *usual;  /* of the undisturbed run, from the first crash on */
    struct fates *fewest; /* of the latest run with the fewest crashes since then */
    struct fates *most;   /* of the first run with the most, until they have been judged */
    bool unrepeated;
};

/* A child that was stopped early might have crashed later. The undisturbed run shows how things
 * usually go, so there it counts as a survivor, unless the run ended while it still had work. */
static bool has_survived(const struct process_record *process, bool busy, bool usual)
{
    return process->fate == PROCESS_EXITED ||
           (usual && (process->fate == PROCESS_KILLED || (process->fate == PROCESS_LIVE && !busy)));
}

static struct fates *fates_new(const struct run_result *result)
{
    const bool usual = result->totals.fired == 0;
    const uint32_t count = result->totals.processes;
    const struct fates empty = {{.arming = arming_ref(result->arming),
                                 .step_limit = result->step_limit,
                                 .log_capacity = result->log_capacity,
                                 .fresh = !result->forked},
                                run_schedule(result),
                                g_array_new(false, false, sizeof(struct failure)),
                                g_new0(uint32_t, count),
                                g_hash_table_new(NULL, NULL)};
    struct fates *fates = g_memdup2(&empty, sizeof empty);
    if (result->failure.kind != FAILURE_NONE)
        return fates;
    g_array_append_vals(fates->crashes, result->failures, result->failure_count);
    bool *busy = g_new0(bool, count);
    for (uint32_t i = result->totals.threads; i-- > 0;) {
        const struct thread_record *thread = &result->threads[i];
        fates->ids[thread->process] = thread->id;
        busy[thread->process] |= thread->state != THREAD_BLOCKED && thread->state != THREAD_ENDED;
    }
    /* A child that gives up after an injected error never gets as far as its crash. */
    for (uint32_t i = 1; i < count && !result->may_give_up; i++)
        if (has_survived(&result->processes[i], busy[i], usual))
            g_hash_table_add(fates->survivors, GUINT_TO_POINTER(fates->ids[i]));
    g_free(busy);
    return fates;
}

static void fates_free(struct fates *fates)
{
    if (!fates)
        return;
    arming_unref(fates->plan.arming);
    g_array_unref(fates->schedule);
    g_array_unref(fates->crashes);
    g_free(fates->ids);
    g_hash_table_unref(fates->survivors);
    g_free(fates);
}

typedef struct fates fates_t; /* for g_autoptr */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fates_t, fates_free)

static const struct failure *crash_at(const struct fates *fates, guint index)
{
    return &g_array_index(fates->crashes, struct failure, index);
}

/* Which child of a pool takes the job that is meant to crash, and which of its threads, is chance.
 * So it takes a crash more than the witness has, at a place that accounts for it. */
static bool is_avoidable(const struct fates *fates, const struct failure *crash,
                         const struct fates *witness)
{
    if (!witness || fates->crashes->len <= witness->crashes->len)
        return false;
    for (guint i = 0; i < witness->crashes->len; i++)
        if (crash_at(witness, i)->cause == crash->cause)
            return false;
    for (guint i = 0; i < fates->crashes->len; i++)
        if (crash_at(fates, i)->coarse_cause == crash->coarse_cause &&
            g_hash_table_contains(witness->survivors,
                                  GUINT_TO_POINTER(fates->ids[crash_at(fates, i)->process])))
            return true;
    return false;
}

static void list_avoidable(const struct crash_watch *watch, const struct fates *fates,
                           GArray *avoidable)
{
    for (guint i = 0; i < fates->crashes->len; i++)
        if (is_avoidable(fates, crash_at(fates, i), watch->usual) ||
            is_avoidable(fates, crash_at(fates, i), watch->fewest))
            g_array_append_vals(avoidable, crash_at(fates, i), 1);
}

static const struct run_result *repeat(struct runner *runner, const struct fates *fates,
                                       bool disturbed, GError **error)
{
    struct run_plan plan = fates->plan;
    plan.interventions = (const struct intervention *)(void *)fates->schedule->data;
    plan.count = disturbed ? fates->schedule->len : 0;
    return runner_run(runner, &plan, error);
}

static void replace(struct fates **kept, struct fates *fates)
{
    fates_free(*kept);
    *kept = fates;
}

/* Keeps what later runs are compared with. */
static void remember(struct crash_watch *watch, const struct run_result *result)
{
    if (!watch->usual && result->totals.fired == 0)
        watch->usual = fates_new(result);
    if (result->failure.kind != FAILURE_NONE)
        return;
    if (!result->may_give_up &&
        (!watch->fewest || result->failure_count <= watch->fewest->crashes->len))
        replace(&watch->fewest, fates_new(result));
    if (result->failure_count > (watch->most ? watch->most->crashes->len : 0))
        replace(&watch->most, fates_new(result));
}

static bool has_avoidable(const struct crash_watch *watch, const struct fates *fates)
{
    g_autoptr(GArray) avoidable = g_array_new(false, false, sizeof(struct failure));
    list_avoidable(watch, fates, avoidable);
    return avoidable->len > 0;
}

const struct run_result *crash_watch_judge(struct crash_watch *watch, struct runner *runner,
                                           const struct run_result *result, GArray *avoidable,
                                           GError **error)
{
    if (result->totals.processes == 1)
        return result;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watch->lock);
    if (!result->failure_count && !watch->most)
        return result;
    remember(watch, result);
    if (!watch->usual) {
        if (!(result = repeat(runner, watch->most, false, error)))
            return NULL;
        remember(watch, result);
    }
    g_autoptr(fates_t) fates = fates_new(result);
    if (!has_avoidable(watch, watch->most)) {
        list_avoidable(watch, fates, avoidable);
        return result;
    }
    g_autoptr(fates_t) suspect = g_steal_pointer(&watch->most);
    if (!has_avoidable(watch, fates)) {
        if (!(result = repeat(runner, suspect, true, error)))
            return NULL;
        replace(&fates, fates_new(result));
    }
    list_avoidable(watch, fates, avoidable);
    watch->unrepeated |= avoidable->len == 0 && result->failure.kind == FAILURE_NONE;
    return result;
}

const char *crash_watch_doubt(const struct crash_watch *watch)
{
    return watch->unrepeated ? "a child crashed in one run and not in others, but the same "
                               "schedule did not crash it "
                               "again; search for longer, or build it with -fsanitize=address"
                             : NULL;
}

struct crash_watch *crash_watch_new(void)
{
    return g_new0(struct crash_watch, 1);
}

void crash_watch_free(struct crash_watch *watch)
{
    fates_free(watch->usual);
    fates_free(watch->fewest);
    fates_free(watch->most);
    g_mutex_clear(&watch->lock);
    g_free(watch);
}
