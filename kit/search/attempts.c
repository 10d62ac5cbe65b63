#include "attempts.h"

#include "base/self.h"
#include "record/analysis.h"
#include "record/prefix.h"

#include <pthread.h>

/* Most shrinking is over before another job could have started its target. */
enum { ALONE_NANOSECONDS = 50 * 1000 * 1000 };

/* For a run in flight when the budget ends, as cutting one off costs its runner a fresh start. */
enum { GRACE_NANOSECONDS = 250 * 1000 * 1000 };

struct attempter {
    struct attempts *attempts;
    struct runner *runner;
    unsigned job;
    pthread_t thread;
    unsigned runs;                    /* since it last took a snapshot */
    const struct run_result *failing; /* its latest run, if that failed in the same way */
};

/* One call of attempts_find. */
struct batch {
    attempt_function *attempt;
    const void *data;
    GDestroyNotify discard;
    guint next;
    guint end;   /* the index of the earliest success so far, or else the count */
    guint busy;  /* attempts that are being made */
    void *found; /* what that success gave */
};

struct attempts {
    struct attempt_settings settings;
    uint64_t start;
    struct attempter *attempters;
    unsigned started; /* counting the caller */
    uint64_t runs;    /* atomic */
    bool stopped;     /* atomic */
    GMutex lock;      /* guards the rest */
    GCond changed;
    struct batch batch;
    bool closing;
};

struct attempts *attempts_new(struct runner *runner, const struct attempt_settings *settings)
{
    struct attempts *attempts = g_new0(struct attempts, 1);
    attempts->settings = *settings;
    attempts->start = self_elapsed();
    attempts->attempters = g_new0(struct attempter, MAX(settings->jobs, 1));
    attempts->attempters[attempts->started++] =
        (struct attempter){.attempts = attempts, .runner = runner};
    g_mutex_init(&attempts->lock);
    g_cond_init(&attempts->changed);
    return attempts;
}

uint64_t attempts_free(struct attempts *attempts)
{
    g_mutex_lock(&attempts->lock);
    attempts->closing = true;
    g_cond_broadcast(&attempts->changed);
    g_mutex_unlock(&attempts->lock);
    for (unsigned i = 1; i < attempts->started; i++)
        pthread_join(attempts->attempters[i].thread, NULL);
    runner_set_patience(attempts->attempters[0].runner, attempts->settings.patience);
    const uint64_t runs = attempts->runs;
    g_cond_clear(&attempts->changed);
    g_mutex_clear(&attempts->lock);
    g_free(attempts->attempters);
    g_free(attempts);
    return runs;
}

bool attempts_stopped(const struct attempts *attempts)
{
    return __atomic_load_n(&attempts->stopped, __ATOMIC_RELAXED);
}

/* With the lock held. Makes the batch's next attempt; false if there is none. */
static bool make_next(struct attempter *attempter)
{
    struct attempts *attempts = attempter->attempts;
    struct batch *batch = &attempts->batch;
    if (batch->next >= batch->end || attempts_stopped(attempts))
        return false;
    const guint index = batch->next++;
    batch->busy++;
    g_mutex_unlock(&attempts->lock);
    void *found = batch->attempt(attempter, index, batch->data);
    g_mutex_lock(&attempts->lock);
    if (found && index < batch->end) {
        g_clear_pointer(&batch->found, batch->discard);
        batch->found = found;
        batch->end = index;
    } else if (found) {
        batch->discard(found);
    }
    if (--batch->busy == 0)
        g_cond_broadcast(&attempts->changed);
    return true;
}

static void *help(void *data)
{
    struct attempter *attempter = data;
    struct attempts *attempts = attempter->attempts;
    const unsigned job = runner_job(attempts->attempters[0].runner) + attempter->job;
    attempter->runner = runner_new(attempts->settings.target, job % attempts->settings.jobs, NULL);
    if (!attempter->runner)
        return NULL;
    g_mutex_lock(&attempts->lock);
    while (!attempts->closing)
        if (!make_next(attempter))
            g_cond_wait(&attempts->changed, &attempts->lock);
    g_mutex_unlock(&attempts->lock);
    runner_free(attempter->runner);
    return NULL;
}

static void start_helpers(struct attempts *attempts)
{
    while (attempts->started < attempts->settings.jobs &&
           self_elapsed() - attempts->start > ALONE_NANOSECONDS) {
        struct attempter *helper = &attempts->attempters[attempts->started];
        *helper = (struct attempter){.attempts = attempts, .job = attempts->started};
        if (pthread_create(&helper->thread, NULL, help, helper) != 0)
            return;
        attempts->started++;
    }
}

void *attempts_find(struct attempts *attempts, guint count, attempt_function *attempt,
                    const void *data, GDestroyNotify discard, guint *index)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&attempts->lock);
    struct batch *batch = &attempts->batch;
    *batch = (struct batch){.attempt = attempt, .data = data, .discard = discard, .end = count};
    if (count > 1)
        g_cond_broadcast(&attempts->changed);
    while (make_next(&attempts->attempters[0]))
        if (batch->next < batch->end)
            start_helpers(attempts);
    while (batch->busy > 0)
        g_cond_wait(&attempts->changed, &attempts->lock);
    if (index)
        *index = batch->end;
    return g_steal_pointer(&batch->found);
}

/* Most attempts only drop or move the interventions of the last that failed, and so share its run
 * up to the first of them. A snapshot there changes no run, so real time may decide on one. */
static void share_prefix(struct attempter *attempter)
{
    enum {
        /* One costs about two runs, and is no quicker to resume than a short run is to fork. */
        RUNS_BEFORE_SNAPSHOT = 4,
        LEAST_RUN_NANOSECONDS = 5 * 1000 * 1000,
        /* The next failure may be many runs away, so with runs this slow the first one has to do.
         */
        SLOW_RUN_NANOSECONDS = 40 * 1000 * 1000
    };
    const struct run_result *failing = attempter->failing;
    const struct prefix *prefix = runner_prefix(attempter->runner);
    const bool is_due = ++attempter->runs > RUNS_BEFORE_SNAPSHOT;
    if (!failing || !failing->totals.fired || failing->real_time < LEAST_RUN_NANOSECONDS ||
        !(is_due || (!prefix && failing->real_time >= SLOW_RUN_NANOSECONDS)) ||
        attempter->attempts->settings.base->fresh || runner_snapshot_obstacle(attempter->runner))
        return;
    const uint64_t old = prefix ? prefix->steps : 0, step = failing->fired[0].step;
    if (step > old && step - old > failing->totals.steps - step) {
        attempter->runs = 0;
        runner_take_snapshot(attempter->runner, failing, step, NULL);
    }
}

/* The first run is made whatever the budget. */
static void keep_to_budget(const struct attempter *attempter)
{
    const struct attempts *attempts = attempter->attempts;
    const uint64_t budget = MIN(attempts->settings.budget, INT64_MAX);
    const uint64_t left =
        budget - MIN(budget, self_elapsed() - attempts->start) + GRACE_NANOSECONDS;
    const uint64_t patience = attempts->settings.patience;
    const bool is_first = !__atomic_load_n(&attempts->runs, __ATOMIC_RELAXED);
    runner_set_patience(attempter->runner,
                        is_first || (patience && patience < left) ? patience : left);
}

const struct run_result *attempter_run(struct attempter *attempter, const struct run_plan *plan)
{
    struct attempts *attempts = attempter->attempts;
    if (attempts_stopped(attempts))
        return NULL;
    const struct run_plan whole = {.interventions = plan->interventions,
                                   .count = plan->count,
                                   .picker = plan->picker,
                                   .arming = attempts->settings.base->arming,
                                   .step_limit = attempts->settings.base->step_limit,
                                   .fresh = attempts->settings.base->fresh,
                                   .is_provisional = true,
                                   .log_capacity = MAX(plan->log_capacity, ANALYSIS_LOG_CAPACITY)};
    keep_to_budget(attempter);
    share_prefix(attempter);
    const struct run_result *result = runner_run(attempter->runner, &whole, NULL);
    attempter->failing = failure_matches(attempts->settings.failure, result) ? result : NULL;
    __atomic_add_fetch(&attempts->runs, result != NULL, __ATOMIC_RELAXED);
    if (!result || self_elapsed() - attempts->start >= attempts->settings.budget)
        __atomic_store_n(&attempts->stopped, true, __ATOMIC_RELAXED);
    return result;
}

const struct run_result *attempter_run_schedule(struct attempter *attempter, const GArray *schedule)
{
    return attempter_run(
        attempter,
        &(struct run_plan){.interventions = (const void *)schedule->data, .count = schedule->len});
}

unsigned attempter_job(const struct attempter *attempter)
{
    return attempter->job;
}
