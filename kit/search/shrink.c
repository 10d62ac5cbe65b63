/* Every candidate is run and recorded afresh, because deleting one intervention shifts the
 * occurrences of later ones. The recording replaces the best schedule if it fails in the same way
 * and is simpler. The moves are repeated until none helps. */
#include "shrink.h"

#include "../driver/command.h"

enum { LOG_CAPACITY = 1 << 16 };

struct shrinker {
    struct runner *runner;
    struct run_plan plan;
    const struct failure *failure;
    uint64_t deadline;
    uint64_t runs;
    bool stopped;
    GArray *best;      /* of struct intervention */
    GArray *candidate; /* the same */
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

/* Runs the candidate. True if its recording is the new best. */
static bool try_candidate(struct shrinker *shrinker)
{
    if (shrinker->stopped)
        return false;
    shrinker->plan.interventions = entry(shrinker->candidate, 0);
    shrinker->plan.count = shrinker->candidate->len;
    const struct run_result *result = runner_run(shrinker->runner, &shrinker->plan, NULL);
    shrinker->runs += result != NULL;
    shrinker->stopped = !result || command_elapsed() >= shrinker->deadline;
    if (!result || result->failure.kind != shrinker->failure->kind ||
        result->failure.cause != shrinker->failure->cause)
        return false;
    g_autoptr(GArray) recorded = run_schedule(result);
    if (!is_simpler(recorded, shrinker->best))
        return false;
    g_array_unref(shrinker->best);
    shrinker->best = g_steal_pointer(&recorded);
    return true;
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
    for (bool first = true; shrinker->best->len == length && !shrinker->stopped; first = false) {
        struct intervention smaller = *entry(shrinker->best, index);
        if (smaller.action != ACTION_VALUE || smaller.value <= passes + 1)
            break;
        smaller.value = first ? 1 : passes + (smaller.value - passes) / 2;
        if (try_replacing(shrinker, index, smaller))
            progress = true;
        else
            passes = smaller.value;
    }
    return progress;
}

/* A hold that simply lasts as long as it can is the easiest intervention to explain. */
static bool make_plain_hold(struct shrinker *shrinker, guint index)
{
    const struct intervention *old = entry(shrinker->best, index);
    const bool plain =
        old->action == ACTION_HOLD && old->value == 0 && old->until.site == SITE_NONE;
    if (plain || site_aspect(old->at.site) == ASPECT_BLOCK)
        return false;
    return try_replacing(shrinker, index,
                         (struct intervention){old->at, {.site = SITE_NONE}, ACTION_HOLD, 0});
}

static bool simplify_entries(struct shrinker *shrinker)
{
    bool progress = false;
    for (guint i = 0; i < shrinker->best->len && !shrinker->stopped; i++)
        progress |= entry(shrinker->best, i)->action == ACTION_VALUE ? reduce_value(shrinker, i)
                                                                     : make_plain_hold(shrinker, i);
    return progress;
}

GArray *shrink_schedule(struct runner *runner, const struct run_plan *base, const GArray *failing,
                        const struct failure *failure, uint64_t budget, uint64_t *runs)
{
    const uint64_t now = command_elapsed();
    struct shrinker shrinker = {.runner = runner,
                                .plan = {.arming = base->arming, .step_limit = base->step_limit},
                                .failure = failure,
                                .deadline = now + MIN(budget, UINT64_MAX - now),
                                .best = g_array_copy((GArray *)failing),
                                .candidate =
                                    g_array_new(FALSE, FALSE, sizeof(struct intervention))};
    bool progress = failing->len > 0 && !try_candidate(&shrinker);
    while (progress && !shrinker.stopped)
        progress = delete_chunks(&shrinker) || simplify_entries(&shrinker);
    g_array_unref(shrinker.candidate);
    *runs += shrinker.runs;
    return shrinker.best;
}
