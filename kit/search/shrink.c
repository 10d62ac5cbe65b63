/* Every candidate is run and recorded afresh, because deleting one intervention shifts the
 * occurrences of later ones. The recording replaces the best schedule if it fails in the same way
 * and is simpler. The moves are repeated until none helps. */
#include "shrink.h"

#include "base/self.h"
#include "record/analysis.h"
#include "search.h"

enum {
    READABLE = 2,      /* interventions; for more, a shorter way to the failure is searched for */
    SEARCH_RUNS = 100, /* for each one more */
    MAX_SEARCH_RUNS = 1000,
    MAX_GUESSES = 12, /* interventions tried alone */
    SHORT = 12        /* up to this length, every stretch of a schedule is tried for merging */
};

/* What the log says about one intervention of the best schedule. Sites may be SITE_NONE. */
struct context {
    struct place before; /* the last event before it */
    struct place during; /* the last event of another thread before its own went on */
};

struct shrinker {
    struct runner *runner;
    struct run_plan plan;
    const struct failure *failure;
    uint64_t deadline;
    uint64_t runs;
    bool stopped;
    GArray *best;         /* of struct intervention */
    GArray *candidate;    /* the same */
    GArray *contexts;     /* of struct context, one for each of `best` */
    uint32_t last_thread; /* id of the thread that ran last under `best` */
};

static struct intervention *entry(const GArray *schedule, guint index)
{
    return &g_array_index(schedule, struct intervention, index);
}

/* What makes one schedule harder to read than another of the same length. */
static uint64_t complexity(const GArray *schedule)
{
    uint64_t total = 0;
    for (guint i = 0; i < schedule->len; i++) {
        const struct intervention *intervention = entry(schedule, i);
        if (intervention->action == ACTION_SWITCH)
            total += 2;
        else
            total += (uint64_t)intervention->value + (intervention->until.site != SITE_NONE);
    }
    return total;
}

static bool is_simpler(const GArray *schedule, const GArray *other)
{
    return schedule->len != other->len ? schedule->len < other->len
                                       : complexity(schedule) < complexity(other);
}

static struct context *context(const struct shrinker *shrinker, guint index)
{
    return &g_array_index(shrinker->contexts, struct context, index);
}

/* The place of the event before `step`. */
static struct place place_before(const struct run_result *result, uint64_t step)
{
    const bool logged = step > run_first_step(result) && step <= result->totals.steps;
    return run_place(result, logged ? run_event(result, step - 1) : NULL);
}

/* One pass back through the log, noting where each thread next runs. */
static void read_contexts(struct shrinker *shrinker, const struct run_result *result)
{
    uint64_t *resumes = g_new0(uint64_t, result->totals.threads);
    g_array_set_size(shrinker->contexts, result->totals.fired);
    uint64_t step = result->totals.steps;
    for (guint i = result->totals.fired; i-- > 0;) {
        const struct fired *fired = &result->fired[i];
        for (; step > MAX(fired->step, run_first_step(result)); step--) {
            const struct event *event = run_event(result, step - 1);
            if (event)
                resumes[result->visits[event->visit].thread] = step - 1;
        }
        *context(shrinker, i) =
            (struct context){place_before(result, fired->step),
                             place_before(result, resumes[result->visits[fired->visit].thread])};
    }
    g_free(resumes);
    shrinker->last_thread = result->totals.culprit < result->totals.threads
                                ? result->threads[result->totals.culprit].id
                                : place_before(result, result->totals.steps).thread;
}

/* NULL once the shrinker has stopped. */
static const struct run_result *run_plan(struct shrinker *shrinker)
{
    if (shrinker->stopped)
        return NULL;
    const struct run_result *result = runner_run(shrinker->runner, &shrinker->plan, NULL);
    shrinker->runs += result != NULL;
    shrinker->stopped = !result || self_elapsed() >= shrinker->deadline;
    return result;
}

static bool fails_alike(const struct shrinker *shrinker, const struct run_result *result)
{
    return failure_matches(shrinker->failure, result);
}

/* NULL unless it fails in the same way. */
static const struct run_result *run_candidate(struct shrinker *shrinker)
{
    shrinker->plan.interventions = (const struct intervention *)(void *)shrinker->candidate->data;
    shrinker->plan.count = shrinker->candidate->len;
    shrinker->plan.picker.kind = PICKER_NONE;
    const struct run_result *result = run_plan(shrinker);
    return fails_alike(shrinker, result) ? result : NULL;
}

static void adopt(struct shrinker *shrinker, const struct run_result *result)
{
    g_array_unref(shrinker->best);
    shrinker->best = run_schedule(result);
    read_contexts(shrinker, result);
}

/* True if the candidate's recording is the new best. */
static bool try_candidate(struct shrinker *shrinker)
{
    const struct run_result *result = run_candidate(shrinker);
    if (!result)
        return false;
    g_autoptr(GArray) recorded = run_schedule(result);
    const bool simpler = is_simpler(recorded, shrinker->best);
    if (simpler)
        adopt(shrinker, result);
    return simpler;
}

/* Makes the candidate the best schedule without `count` entries from `first`. */
static void copy_without(struct shrinker *shrinker, guint first, guint count)
{
    g_array_set_size(shrinker->candidate, 0);
    g_array_append_vals(shrinker->candidate, shrinker->best->data, shrinker->best->len);
    if (count > 0)
        g_array_remove_range(shrinker->candidate, first, count);
}

static bool try_replacing(struct shrinker *shrinker, guint index, struct intervention replacement)
{
    copy_without(shrinker, 0, 0);
    *entry(shrinker->candidate, index) = replacement;
    return try_candidate(shrinker);
}

/* Delta debugging (Zeller and Hildebrandt, 2002). It works from the end, as deleting an entry
 * never disturbs the ones before it. */
static bool delete_chunks(struct shrinker *shrinker)
{
    bool progress = false;
    for (guint size = shrinker->best->len / 2; size > 0 && !shrinker->stopped; size /= 2) {
        for (guint end = shrinker->best->len; end > 0 && !shrinker->stopped;) {
            const guint count = MIN(size, end);
            copy_without(shrinker, end - count, count);
            progress |= try_candidate(shrinker);
            end = MIN(end - count, shrinker->best->len);
        }
    }
    return progress;
}

/* Bisects, taking it that a larger fault fails whenever a smaller one does. */
static bool reduce_value(struct shrinker *shrinker, guint index)
{
    const guint length = shrinker->best->len;
    bool progress = false;
    uint32_t passes = 0;
    for (unsigned probe = 0; shrinker->best->len == length && !shrinker->stopped; probe++) {
        struct intervention smaller = *entry(shrinker->best, index);
        if (smaller.action != ACTION_VALUE || smaller.value <= passes + 1)
            break;
        /* The two ends first: the size often does not matter, or is already the least. */
        if (probe < 2)
            smaller.value = probe == 0 ? 1 : smaller.value - 1;
        else
            smaller.value = passes + (smaller.value - passes) / 2;
        if (try_replacing(shrinker, index, smaller))
            progress = true;
        else
            passes = smaller.value;
    }
    return progress;
}

static struct intervention hold_at(struct place at, struct place until)
{
    return (struct intervention){at, until, ACTION_HOLD, 0};
}

static bool can_hold(const struct intervention *intervention)
{
    return intervention->action != ACTION_VALUE &&
           site_aspect(intervention->at.site) != ASPECT_BLOCK;
}

/* A hold says more than a switch, and one that simply lasts as long as it can says it best. */
static bool make_hold(struct shrinker *shrinker, guint index)
{
    const struct intervention old = *entry(shrinker->best, index);
    const struct place during = context(shrinker, index)->during;
    const bool plain = old.action == ACTION_HOLD && old.value == 0 && old.until.site == SITE_NONE;
    if (plain || !can_hold(&old))
        return false;
    return try_replacing(shrinker, index, hold_at(old.at, NOWHERE)) ||
           (old.action == ACTION_SWITCH && during.site != SITE_NONE &&
            try_replacing(shrinker, index, hold_at(old.at, during)));
}

/* Tries `replacement`, or nothing for NULL, in place of the switches and holds from `first` up to
 * `end`. Value choices stay. */
static bool try_stretch(struct shrinker *shrinker, guint first, guint end,
                        const struct intervention *replacement)
{
    g_array_set_size(shrinker->candidate, 0);
    for (guint i = 0; i < shrinker->best->len; i++) {
        if (i == first && replacement)
            g_array_append_vals(shrinker->candidate, replacement, 1);
        if (i < first || i >= end || entry(shrinker->best, i)->action == ACTION_VALUE)
            g_array_append_vals(shrinker->candidate, entry(shrinker->best, i), 1);
    }
    return shrinker->candidate->len < shrinker->best->len && try_candidate(shrinker);
}

/* Replaces a stretch with one intervention, at its first place, that aims where the stretch led:
 * a hold that lasts through it, or a switch straight to the thread that ran after it. */
static bool merge(struct shrinker *shrinker, guint first, guint end)
{
    const struct intervention head = *entry(shrinker->best, first);
    const struct intervention tail = *entry(shrinker->best, end - 1);
    if (head.action == ACTION_VALUE || tail.action == ACTION_VALUE)
        return false;
    const struct place untils[] = {NOWHERE, context(shrinker, end - 1)->before,
                                   context(shrinker, first)->during};
    for (size_t i = 0; i < G_N_ELEMENTS(untils) && can_hold(&head); i++) {
        const struct intervention hold = hold_at(head.at, untils[i]);
        const bool sensible =
            i == 0 || (hold.until.site != SITE_NONE && hold.until.thread != head.at.thread);
        if (sensible && try_stretch(shrinker, first, end, &hold))
            return true;
    }
    const uint32_t next =
        end < shrinker->best->len ? entry(shrinker->best, end)->at.thread : shrinker->last_thread;
    const struct intervention shortcut = {head.at, NOWHERE, ACTION_SWITCH, next};
    return next != head.at.thread && try_stretch(shrinker, first, end, &shortcut);
}

static bool merge_stretches(struct shrinker *shrinker)
{
    const guint length = shrinker->best->len;
    for (guint size = length; size >= 2; size = length <= SHORT ? size - 1 : size / 2) {
        const guint stride = length <= SHORT ? 1 : size / 2;
        for (guint first = 0; first + size <= length && !shrinker->stopped; first += stride)
            if (merge(shrinker, first, first + size))
                return true;
    }
    return false;
}

/* Two holds of one thread, or a hold and the switch that ends it, need not be neighbours. */
static bool delete_pairs(struct shrinker *shrinker)
{
    const guint length = shrinker->best->len;
    for (guint later = 1; later < length && length > 2 && length <= SHORT; later++) {
        for (guint earlier = 0; earlier < later; earlier++) {
            copy_without(shrinker, later, 1);
            g_array_remove_index(shrinker->candidate, earlier);
            if (try_candidate(shrinker))
                return true;
        }
    }
    return false;
}

/* In a long sampled schedule, often one of the last preemptions did all the harm. */
static bool guess_one(struct shrinker *shrinker)
{
    const guint length = shrinker->best->len;
    if (length <= SHORT)
        return false;
    if (try_stretch(shrinker, 0, length, NULL) || merge(shrinker, 0, length))
        return true;
    unsigned guesses = 0;
    for (guint i = length; i-- > 0 && guesses < MAX_GUESSES;) {
        if (!can_hold(entry(shrinker->best, i)))
            continue;
        guesses++;
        const struct intervention hold = hold_at(entry(shrinker->best, i)->at, NOWHERE);
        if (try_stretch(shrinker, 0, length, &hold))
            return true;
    }
    return false;
}

static bool simplify_entries(struct shrinker *shrinker)
{
    bool progress = false;
    for (guint i = 0; i < shrinker->best->len && !shrinker->stopped; i++)
        progress |= entry(shrinker->best, i)->action == ACTION_VALUE ? reduce_value(shrinker, i)
                                                                     : make_hold(shrinker, i);
    return progress;
}

static void reduce(struct shrinker *shrinker, const struct run_result *failed)
{
    adopt(shrinker, failed);
    guess_one(shrinker);
    while (delete_chunks(shrinker) || simplify_entries(shrinker) || merge_stretches(shrinker) ||
           delete_pairs(shrinker))
        continue;
}

/* No deletion turns a roundabout way to the failure into a direct one. So this looks for the
 * failure again, with the strategies whose plans are short, and reduces each way that it finds. */
static void search_again(struct shrinker *shrinker)
{
    static const char *const strategies[] = {"shallow", "reverse", "faults", NULL};
    struct search *search = search_new(&(struct search_settings){.strategies = strategies}, NULL);
    const uint64_t start = shrinker->runs;
    while (shrinker->best->len > READABLE &&
           shrinker->runs - start <
               MIN((shrinker->best->len - READABLE) * SEARCH_RUNS, MAX_SEARCH_RUNS)) {
        search_plan(search, 0, &shrinker->plan);
        const struct run_result *result = run_plan(shrinker);
        if (!result)
            break;
        search_learn(search, 0, result);
        if (!fails_alike(shrinker, result))
            continue;
        GArray *other = g_array_ref(shrinker->best);
        reduce(shrinker, result);
        if (!is_simpler(shrinker->best, other)) {
            g_array_unref(shrinker->best);
            shrinker->best = g_array_ref(other);
        }
        g_array_unref(other);
    }
    search_free(search);
}

static void shrink(struct shrinker *shrinker)
{
    copy_without(shrinker, 0, 0);
    const struct run_result *result = run_candidate(shrinker);
    if (!result)
        return;
    reduce(shrinker, result);
    if (shrinker->best->len > READABLE)
        search_again(shrinker);
}

GArray *shrink_schedule(struct runner *runner, const struct run_plan *base, const GArray *failing,
                        const struct failure *failure, uint64_t budget, uint64_t *runs)
{
    const uint64_t now = self_elapsed();
    struct shrinker shrinker = {.runner = runner,
                                .plan = {.arming = base->arming,
                                         .step_limit = base->step_limit,
                                         .log_capacity = ANALYSIS_LOG_CAPACITY},
                                .failure = failure,
                                .deadline = now + MIN(budget, UINT64_MAX - now),
                                .best = g_array_copy((GArray *)failing),
                                .candidate = g_array_new(FALSE, FALSE, sizeof(struct intervention)),
                                .contexts = g_array_new(FALSE, FALSE, sizeof(struct context))};
    if (failing->len > 0 && !try_candidate(&shrinker))
        shrink(&shrinker);
    g_array_unref(shrinker.candidate);
    g_array_unref(shrinker.contexts);
    *runs += shrinker.runs;
    return shrinker.best;
}
