#include "resumer.h"

#include "record/prefix.h"
#include "sites/sites.h"

enum {
    /* Taking and checking a snapshot costs about two runs, which a short search would not earn
     * back. The first few runs also count the injectors' chances, from their very start. */
    COLD_RUNS = 4,
    /* Where most of a run comes before its first choice, and at least this much, the first run from
     * the snapshot earns it back. */
    PLAIN_LEAD_IN_NANOSECONDS = 10 * 1000 * 1000,
    /* Resuming takes about this much longer than a fork, so what comes before a forked run's first
     * choice must take more; and at least this fraction of the run. */
    LEAST_LEAD_IN_NANOSECONDS = 200 * 1000,
    LEAD_IN_FRACTION = 5,
    /* A busy machine makes any one timing too long, unless the run's effort bears it out. After
     * that many runs, a target is known not to run in place, and less is at stake. */
    TIMINGS = 8,
    MUCH_EFFORT = 20000,
    MANY_RUNS = 10,
    /* If the best of this many runs from it is no quicker than the best forked one, it is dropped.
     */
    TRIAL_RUNS = 32,
    /* One that serves fewer runs than this was not worth it, so the next waits twice as long. */
    WORTHWHILE_RUNS = 4,
    /* A check costs two start-ups, so they come ever more rarely. */
    FIRST_CHECK = 64,
    CHECK_SPACING = 16,
    /* Runs that may have to start again without it, beyond one in this many. */
    SPARE_RESTARTS = 2,
    RESTART_ODDS = 8
};

/* What two runs with one schedule must have in common. */
struct outline {
    uint64_t digest;
    uint64_t steps;
    uint64_t time;
    enum failure_kind failure;
};

/* A run that did not start from a snapshot. */
struct reference {
    GArray *schedule; /* NULL if there is none */
    struct arming *arming;
    char *request; /* of a test runner */
    enum screening screening;
    uint64_t step_limit;
    struct outline outline;
};

struct resumer {
    struct resumer_host host;
    struct reference reference;
    const struct run_result *latest; /* the runner's, if that run resumed; else NULL */
    struct prefix *prefix;           /* of the latest snapshot, or NULL */
    uint64_t step;                   /* at which to take the next */
    char *obstacle;                  /* of the latest try, or NULL */
    bool has_given_up;
    bool is_forked; /* its latest usual run left a warm process */
    bool runs_in_place;
    bool at_beginning; /* of its runs, as none can be had at their first choice */
    uint64_t timings;  /* how many forked runs have timed their first choice, */
    uint64_t lead_in;  /* the least time that one took to reach it, */
    uint64_t quickest; /* and to end */
    uint64_t quickest_resumed;
    GHashTable *causes; /* of the failures that a fresh process has repeated */
    uint64_t cold_runs; /* since it last had a snapshot */
    uint64_t patience;  /* how many of those it takes to want one */
    uint64_t served;    /* runs from the latest snapshot, */
    uint64_t resumed;   /* and from all */
    uint64_t restarts;
    uint64_t next_check;
};

struct resumer *resumer_new(const struct resumer_host *host)
{
    struct resumer *resumer = g_new(struct resumer, 1);
    *resumer = (struct resumer){.host = *host, .patience = COLD_RUNS, .next_check = FIRST_CHECK};
    return resumer;
}

static void clear_reference(struct reference *reference)
{
    g_clear_pointer(&reference->schedule, g_array_unref);
    g_clear_pointer(&reference->arming, arming_unref);
    g_clear_pointer(&reference->request, g_free);
}

void resumer_free(struct resumer *resumer)
{
    clear_reference(&resumer->reference);
    g_clear_pointer(&resumer->prefix, prefix_free);
    g_clear_pointer(&resumer->causes, g_hash_table_unref);
    g_free(resumer->obstacle);
    g_free(resumer);
}

const struct prefix *resumer_prefix(const struct resumer *resumer)
{
    return resumer->has_given_up ? NULL : resumer->prefix;
}

const char *resumer_obstacle(const struct resumer *resumer)
{
    return resumer->obstacle;
}

static void set_obstacle(struct resumer *resumer, const char *obstacle)
{
    char *copy = g_strndup(obstacle, sizeof resumer->host.shared->snapshot.obstacle - 1);
    g_free(resumer->obstacle);
    resumer->obstacle = copy;
}

void resumer_turn_off(struct resumer *resumer)
{
    resumer->has_given_up = true;
}

static const struct run_result *run(const struct resumer *resumer, const struct run_plan *plan,
                                    enum start start, GError **error)
{
    return resumer->host.run(resumer->host.runner, plan, start, error);
}

static bool is_test_runner(const struct resumer *resumer)
{
    return resumer->host.shared->tests.request[0];
}

static bool is_repeatable(const struct run_result *result)
{
    return !result->totals.unscheduled && !result->totals.real_waits &&
           result->failure.kind != FAILURE_TIMEOUT && result->totals.fired < MAX_INTERVENTIONS;
}

/* Where a livelock is cut off depends on the effort, and so on how the run was started. */
static struct outline outline_of(const struct run_result *result)
{
    const struct run_totals *totals = &result->totals;
    return failure_is_hang(result->failure.kind)
               ? (struct outline){.failure = FAILURE_LIVELOCK}
               : (struct outline){totals->digest, totals->steps, totals->time,
                                  result->failure.kind};
}

static bool has_outline(const struct run_result *result, struct outline outline)
{
    const struct outline own = outline_of(result);
    return own.digest == outline.digest && own.steps == outline.steps && own.time == outline.time &&
           own.failure == outline.failure;
}

static bool note_reference(struct resumer *resumer, const struct run_result *result)
{
    const struct shared *shared = resumer->host.shared;
    if (!is_repeatable(result) || failure_is_hang(result->failure.kind) ||
        result->totals.ending == ENDING_ISOLATE ||
        (result->totals.fired && result->fired[0].step < resumer->step))
        return false;
    clear_reference(&resumer->reference);
    resumer->reference = (struct reference){
        .schedule = run_schedule(result),
        .arming = arming_ref(result->arming),
        .request = g_strndup(shared->tests.request,
                             strnlen(shared->tests.request, sizeof shared->tests.request - 1)),
        .screening = shared->plan.screening,
        .step_limit = result->step_limit,
        .outline = outline_of(result)};
    return true;
}

static const char *latest_obstacle(const struct resumer *resumer, const char *otherwise)
{
    const char *obstacle = resumer->host.shared->snapshot.obstacle;
    return *obstacle ? obstacle : otherwise;
}

#define DIFFERS "a run from it differed from the same run in a fresh process"

/* Repeats the reference from the snapshot. False on an error. */
static bool check_snapshot(struct resumer *resumer, GError **error)
{
    const struct reference *reference = &resumer->reference;
    char *request = resumer->host.shared->tests.request;
    g_autofree char *callers = g_strdup(request);
    const struct run_plan plan = {.interventions = (const void *)reference->schedule->data,
                                  .count = reference->schedule->len,
                                  .arming = reference->arming,
                                  .step_limit = reference->step_limit,
                                  .screening = reference->screening};
    g_strlcpy(request, reference->request, MAX_TEST_REQUEST_BYTES);
    const struct run_result *result = run(resumer, &plan, START_RESUMED, error);
    g_strlcpy(request, callers, MAX_TEST_REQUEST_BYTES);
    if (result &&
        (result->totals.ending == ENDING_ISOLATE || !has_outline(result, reference->outline)))
        set_obstacle(resumer, latest_obstacle(resumer, DIFFERS));
    return result;
}

/* False on an error. Otherwise it has a snapshot, or an obstacle. */
static bool take(struct resumer *resumer, GError **error)
{
    const struct run_plan plan = {.arming = resumer->reference.arming, .log_capacity = MAX_EVENTS};
    if (resumer->prefix && resumer->served < WORTHWHILE_RUNS)
        resumer->patience *= 2;
    resumer->cold_runs = resumer->served = 0;
    g_clear_pointer(&resumer->prefix, prefix_free);
    g_clear_pointer(&resumer->obstacle, g_free);
    struct snapshot_state *snapshot = &resumer->host.shared->snapshot;
    snapshot->step = resumer->step;
    snapshot->at_beginning = resumer->at_beginning && !resumer->step;
    snapshot->visit = INDEX_NONE;
    const struct run_result *result = run(resumer, &plan, START_TO_FREEZE, error);
    if (!result)
        return false;
    if (!resumer->host.has_snapshot(resumer->host.runner)) {
        set_obstacle(resumer, latest_obstacle(resumer, "its run ended sooner than before"));
        return true;
    }
    struct run_result stopped = *result;
    if (is_test_runner(resumer)) /* its record starts again once it has loaded */
        stopped.totals = (struct run_totals){0};
    struct prefix *prefix = prefix_new(&stopped, snapshot->visit);
    const bool fine = check_snapshot(resumer, error);
    if (fine && !resumer->obstacle)
        resumer->prefix = prefix;
    else
        prefix_free(prefix);
    return fine;
}

bool resumer_take(struct resumer *resumer, const struct run_result *latest, uint64_t step,
                  GError **error)
{
    if (resumer->has_given_up || is_test_runner(resumer))
        return true;
    resumer->step = step;
    resumer->latest = NULL;
    g_clear_pointer(&resumer->prefix, prefix_free);
    if (latest && !note_reference(resumer, latest))
        clear_reference(&resumer->reference);
    if (!resumer->reference.schedule)
        set_obstacle(resumer, "its runs depend on real time");
    const bool fine = !resumer->reference.schedule || take(resumer, error);
    if (!resumer->prefix)
        resumer->step = 0;
    return fine;
}

static void note_time(uint64_t *least, uint64_t time)
{
    *least = *least ? MIN(*least, time) : time;
}

/* A snapshot at the first choice changes no run, so here real time may decide. */
static bool has_long_lead_in(struct resumer *resumer, const struct run_result *result,
                             bool was_warm)
{
    const struct shared *shared = resumer->host.shared;
    resumer->runs_in_place |= result->in_place;
    if (resumer->runs_in_place || is_test_runner(resumer))
        return false;
    if (was_warm)
        note_time(&resumer->quickest, result->real_time);
    if (was_warm && result->first_choice) {
        note_time(&resumer->lead_in, shared->control.first_choice);
        resumer->timings += result->totals.effort > MUCH_EFFORT ? TIMINGS
                            : resumer->cold_runs > MANY_RUNS    ? TIMINGS / 2
                                                                : 1;
    }
    return resumer->timings >= TIMINGS &&
           resumer->lead_in > MAX(LEAST_LEAD_IN_NANOSECONDS, resumer->quickest / LEAD_IN_FRACTION);
}

static bool is_mostly_lead_in(const struct resumer *resumer, const struct run_result *result)
{
    return result->first_choice && result->executions == 1 && result->totals.effort > MUCH_EFFORT &&
           resumer->host.shared->control.first_choice >
               MAX(PLAIN_LEAD_IN_NANOSECONDS, result->real_time / 2);
}

static const struct run_result *run_cold(struct resumer *resumer, const struct run_plan *plan,
                                         GError **error)
{
    const bool was_warm = resumer->host.is_warm(resumer->host.runner);
    const struct run_result *result = run(resumer, plan, START_AS_USUAL, error);
    if (!result)
        return NULL;
    resumer->is_forked = resumer->host.is_warm(resumer->host.runner);
    resumer->cold_runs++;
    if ((was_warm || !resumer->is_forked) && resumer->patience == COLD_RUNS &&
        is_mostly_lead_in(resumer, result))
        resumer->cold_runs = MAX(resumer->cold_runs, COLD_RUNS);
    if (has_long_lead_in(resumer, result, was_warm) || resumer->step || !resumer->is_forked)
        note_reference(resumer, result);
    else
        clear_reference(&resumer->reference);
    return result;
}

/* Where a run begins there is less that can stand in the way, and its files are still saved. */
static void retreat(struct resumer *resumer)
{
    g_clear_pointer(&resumer->prefix, prefix_free);
    resumer->has_given_up =
        resumer->step || resumer->at_beginning || resumer->is_forked || is_test_runner(resumer);
    resumer->at_beginning = true;
    resumer->restarts = 0;
}

/* Makes the run that has just resumed again, in a fresh process. */
static const struct run_result *repeat_fresh(struct resumer *resumer, const struct run_plan *plan,
                                             const struct run_result *result, GError **error)
{
    g_autoptr(GArray) schedule = run_schedule(result);
    struct run_plan again = *plan;
    again.interventions = (const void *)schedule->data;
    again.count = schedule->len;
    again.picker.kind = PICKER_NONE;
    again.fresh = true;
    resumer->cold_runs = resumer->patience;
    return run(resumer, &again, START_AS_USUAL, error);
}

static const struct run_result *start_again(struct resumer *resumer, const struct run_plan *plan,
                                            const struct run_result *result, GError **error)
{
    if (++resumer->restarts > SPARE_RESTARTS + resumer->resumed / RESTART_ODDS) {
        set_obstacle(resumer, latest_obstacle(resumer, "its runs keep needing more isolation"));
        retreat(resumer);
    }
    return plan->follows_snapshot ? repeat_fresh(resumer, plan, result, error)
                                  : run_cold(resumer, plan, error);
}

static bool wants_check(struct resumer *resumer, const struct run_result *result)
{
    if (!is_repeatable(result))
        return false;
    if (!resumer->causes)
        resumer->causes = g_hash_table_new(NULL, NULL);
    if (result->failure.kind != FAILURE_NONE &&
        g_hash_table_add(resumer->causes, GSIZE_TO_POINTER(result->failure.cause)))
        return true;
    if (resumer->resumed < resumer->next_check)
        return false;
    resumer->next_check *= CHECK_SPACING;
    return true;
}

/* Passes on `fresh`, which repeats a run from the snapshot that had this outline. */
static const struct run_result *compare(struct resumer *resumer, struct outline outline,
                                        const struct run_result *fresh)
{
    if (fresh && is_repeatable(fresh) && !has_outline(fresh, outline)) {
        set_obstacle(resumer, DIFFERS);
        resumer_turn_off(resumer);
    }
    return fresh;
}

static const struct run_result *run_resumed(struct resumer *resumer, const struct run_plan *plan,
                                            GError **error)
{
    const struct run_result *result = run(resumer, plan, START_RESUMED, error);
    if (!result)
        return NULL;
    if (result->totals.ending == ENDING_ISOLATE)
        return start_again(resumer, plan, result, error);
    resumer->served++;
    note_time(&resumer->quickest_resumed, result->real_time);
    if (++resumer->resumed == TRIAL_RUNS && resumer->is_forked && !resumer->step &&
        resumer->quickest_resumed > resumer->quickest)
        resumer_turn_off(resumer);
    if (plan->is_provisional || !wants_check(resumer, result))
        return resumer->latest = result;
    const struct outline outline = outline_of(result);
    resumer->served += WORTHWHILE_RUNS; /* it is not the snapshot's fault that it ends here */
    return compare(resumer, outline, repeat_fresh(resumer, plan, result, error));
}

static bool has_schedule(const struct run_plan *plan, const struct run_result *result)
{
    bool is_same = plan->count == result->totals.fired && plan->picker.kind == PICKER_NONE &&
                   plan->arming == result->arming;
    for (size_t i = 0; is_same && i < plan->count; i++)
        is_same = memcmp(&plan->interventions[i], &result->fired[i].intervention,
                         sizeof plan->interventions[i]) == 0;
    return is_same;
}

/* A caller that repeats a run in a fresh process makes the next check for nothing. */
static const struct run_result *run_apart(struct resumer *resumer, const struct run_plan *plan,
                                          const struct run_result *latest, GError **error)
{
    if (!latest || !plan->fresh || plan->uncontrolled || !is_repeatable(latest) ||
        latest->failure.kind != FAILURE_NONE || !has_schedule(plan, latest))
        return run(resumer, plan, START_AS_USUAL, error);
    const struct outline outline = outline_of(latest);
    if (resumer->next_check == FIRST_CHECK)
        resumer->next_check *= CHECK_SPACING;
    return compare(resumer, outline, run(resumer, plan, START_AS_USUAL, error));
}

static bool may_resume(const struct run_plan *plan)
{
    return !plan->fresh && !plan->traced && !plan->detailed && !plan->uncontrolled &&
           !plan->finds_generated_code && !plan->stays_unconfined;
}

const struct run_result *resumer_run(struct resumer *resumer, const struct run_plan *plan,
                                     GError **error)
{
    const struct run_result *latest = g_steal_pointer(&resumer->latest);
    if (resumer->served >= WORTHWHILE_RUNS) /* so it is taken again as soon as it is lost */
        resumer->cold_runs = resumer->patience;
    if (resumer->has_given_up || !may_resume(plan))
        return run_apart(resumer, plan, latest, error);
    const struct reference *reference = &resumer->reference;
    if (!reference->schedule || reference->arming != plan->arming ||
        (resumer->prefix && !plan->follows_snapshot && !prefix_suits(resumer->prefix, plan)))
        return run_cold(resumer, plan, error);
    if (resumer->prefix && resumer->prefix->arming == plan->arming &&
        resumer->host.has_snapshot(resumer->host.runner))
        return run_resumed(resumer, plan, error);
    if (resumer->cold_runs < resumer->patience && !plan->follows_snapshot)
        return run_cold(resumer, plan, error);
    if (!take(resumer, error))
        return NULL;
    if (!resumer->prefix)
        retreat(resumer);
    return resumer->prefix && (plan->follows_snapshot || prefix_suits(resumer->prefix, plan))
               ? run_resumed(resumer, plan, error)
               : run_cold(resumer, plan, error);
}
