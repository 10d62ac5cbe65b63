/* Every candidate is run and recorded afresh, because deleting one intervention shifts the
 * occurrences of later ones. The recording replaces the best schedule if it fails in the same way
 * and is simpler. The moves are repeated until none helps. */
#include "shrink.h"

#include "profile.h"
#include "retrace.h"
#include "search.h"

enum {
    /* With more interventions than this, a shorter way to the failure is searched for, in this many
     * runs for each one more, up to a limit that most bugs are found within. */
    READABLE = 2,
    SEARCH_RUNS = 100,
    MAX_SEARCH_RUNS = 1000,
    /* With just that many, one may still do. If so, the first few reversals mostly show it. */
    BRIEF_SEARCH_RUNS = 16,
    /* Up to this length, every stretch and every pair is tried, which takes the square in runs. */
    SHORT = 12,
    /* Beyond this length, searching again is likely to be quicker than deleting. */
    LONG = 128
};

struct shrinker {
    struct attempts *attempts;
    const struct attempt_settings *settings;
    struct failing *best;
    bool has_searched; /* for another way to the failure */
};

/* A move is a numbered series of candidates, the most promising first. `make` fills `candidate`,
 * which starts as a copy of the best schedule, or returns false to skip that number. */
struct move {
    bool (*make)(const struct move *move, guint number, GArray *candidate);
    guint size; /* these two are the move's own */
    guint end;
    const struct failing *best;
    const struct failure *failure;
};

static guint length_of(const struct shrinker *shrinker)
{
    return shrinker->best->schedule->len;
}

/* Takes `found`, which may be NULL. */
static bool adopt(struct shrinker *shrinker, struct failing *found)
{
    if (found) {
        failing_free(shrinker->best);
        shrinker->best = found;
    }
    return found != NULL;
}

static void *attempt_move(struct attempter *attempter, guint number, const void *data)
{
    const struct move *move = data;
    g_autoptr(GArray) candidate = g_array_copy(move->best->schedule);
    if (!move->make(move, number, candidate))
        return NULL;
    return failing_new(attempter_run_schedule(attempter, candidate), move->failure,
                       move->best->schedule);
}

/* True if one of the first `count` candidates gave a new best. `number` may be NULL. */
static bool try_move(struct shrinker *shrinker, struct move move, guint count, guint *number)
{
    move.best = shrinker->best;
    move.failure = shrinker->settings->failure;
    return adopt(shrinker, attempts_find(shrinker->attempts, count, attempt_move, &move,
                                         failing_free, number));
}

/* Switches and holds are one kind, and the values of each aspect another. */
static uint32_t kind_of(const struct intervention *intervention)
{
    return intervention->action == ACTION_VALUE ? site_aspect(intervention->at.site) : 0;
}

static bool make_without_kind(const struct move *move, guint kind, GArray *candidate)
{
    const GArray *best = move->best->schedule;
    g_array_set_size(candidate, 0);
    for (guint i = 0; i < best->len; i++)
        if (kind_of(schedule_entry(best, i)) != kind)
            g_array_append_vals(candidate, schedule_entry(best, i), 1);
    return candidate->len > 0 && candidate->len < best->len;
}

static void delete_kinds(struct shrinker *shrinker)
{
    while (try_move(shrinker, (struct move){.make = make_without_kind}, UINT8_MAX + 1, NULL))
        continue;
}

/* The chunks of `size` entries before `end`, from the last. */
static bool make_without_chunk(const struct move *move, guint number, GArray *candidate)
{
    const guint end = move->end - number * move->size, count = MIN(move->size, end);
    g_array_remove_range(candidate, end - count, count);
    return true;
}

/* Bisects for where the harm is done. Deleting from the end never disturbs what comes before. */
static void delete_tail(struct shrinker *shrinker)
{
    for (guint too_few = 0; length_of(shrinker) > too_few + 1;) {
        const guint length = length_of(shrinker), size = (length - too_few) / 2;
        if (!try_move(shrinker,
                      (struct move){.make = make_without_chunk, .size = size, .end = length}, 1,
                      NULL))
            too_few = length - size;
    }
}

/* What comes first is often a long way from the failure. Tries without a half, then a quarter. */
static void delete_head(struct shrinker *shrinker)
{
    for (guint parts = 2; parts <= 4 && length_of(shrinker) > SHORT;) {
        const guint size = length_of(shrinker) / parts;
        if (!try_move(shrinker,
                      (struct move){.make = make_without_chunk, .size = size, .end = size}, 1,
                      NULL))
            parts *= 2;
    }
}

/* Delta debugging (Zeller and Hildebrandt, 2002), from the end for the same reason. */
static bool delete_chunks(struct shrinker *shrinker)
{
    bool progress = false;
    for (guint size = length_of(shrinker) / 2; size > 0; size /= 2) {
        struct move move = {.make = make_without_chunk, .size = size, .end = length_of(shrinker)};
        for (guint number; try_move(shrinker, move, (move.end + size - 1) / size, &number);) {
            move.end = MIN(move.end - MIN(move.end, (number + 1) * size), length_of(shrinker));
            progress = true;
        }
    }
    return progress;
}

/* The entry at `end` gets the value `size`. */
static bool make_with_value(const struct move *move, guint number, GArray *candidate)
{
    (void)number;
    schedule_entry(candidate, move->end)->value = move->size;
    return true;
}

/* Bisects, taking it that a larger fault fails whenever a smaller one does. */
static bool reduce_value(struct shrinker *shrinker, guint index)
{
    const guint length = length_of(shrinker);
    bool progress = false;
    uint32_t passes = 0;
    for (unsigned probe = 0; length_of(shrinker) == length; probe++) {
        const struct intervention *fault = schedule_entry(shrinker->best->schedule, index);
        if (fault->action != ACTION_VALUE || fault->value <= passes + 1)
            break;
        /* The two ends first: the size often does not matter, or is already the least. */
        const uint32_t end = probe == 0 ? 1 : fault->value - 1;
        const uint32_t value = probe < 2 ? end : passes + (fault->value - passes) / 2;
        if (try_move(shrinker, (struct move){.make = make_with_value, .size = value, .end = index},
                     1, NULL))
            progress = true;
        else
            passes = value;
    }
    return progress;
}

static bool reduce_values(struct shrinker *shrinker)
{
    bool progress = false;
    for (guint i = 0; i < length_of(shrinker); i++)
        progress |= reduce_value(shrinker, i);
    return progress;
}

/* A hold says more than a switch, and one that simply lasts as long as it can says it best. Each
 * entry from `end` on has two candidates: that, and a hold that ends where the stop did. */
static bool make_with_hold(const struct move *move, guint number, GArray *candidate)
{
    const guint index = move->end + number / 2;
    struct intervention *entry = schedule_entry(candidate, index);
    const struct place until = number % 2 ? move->best->contexts[index].during : NOWHERE;
    if (!can_hold(entry) || (number % 2 && until.site == SITE_NONE))
        return false;
    *entry = hold_at(entry->at, until);
    return schedule_is_simpler(candidate, move->best->schedule);
}

static bool make_holds(struct shrinker *shrinker)
{
    struct move move = {.make = make_with_hold};
    for (guint number; move.end < length_of(shrinker) &&
                       try_move(shrinker, move, 2 * (length_of(shrinker) - move.end), &number);)
        move.end += number / 2 + 1;
    return move.end > 0;
}

/* What can stand for a stretch of switches and holds: one intervention, at its first place, that
 * aims where the stretch led. */
enum merger {
    MERGER_HOLD,           /* for as long as it can */
    MERGER_HOLD_TO_LAST,   /* until the stretch's last intervention */
    MERGER_HOLD_AS_IT_WAS, /* for as long as that thread did wait */
    MERGER_SWITCH,         /* straight to the thread that ran after the stretch */
    MERGER_COUNT
};

static bool find_merged(const struct failing *best, guint first, guint end, enum merger merger,
                        struct intervention *merged)
{
    const struct intervention *head = schedule_entry(best->schedule, first);
    if (merger == MERGER_SWITCH) {
        const uint32_t next = end < best->schedule->len
                                  ? schedule_entry(best->schedule, end)->at.thread
                                  : best->last_thread;
        *merged = (struct intervention){head->at, NOWHERE, ACTION_SWITCH, next};
        return next != head->at.thread;
    }
    const struct place untils[] = {NOWHERE, best->contexts[end - 1].before,
                                   best->contexts[first].during};
    *merged = hold_at(head->at, untils[merger]);
    return can_hold(head) && (merger == MERGER_HOLD || (merged->until.site != SITE_NONE &&
                                                        merged->until.thread != head->at.thread));
}

/* Stretches of `size` entries, which start `end` entries apart. Value choices stay. */
static bool make_merged(const struct move *move, guint number, GArray *candidate)
{
    const guint first = number / MERGER_COUNT * move->end, end = first + move->size;
    if (schedule_entry(candidate, first)->action == ACTION_VALUE ||
        schedule_entry(candidate, end - 1)->action == ACTION_VALUE ||
        !find_merged(move->best, first, end, number % MERGER_COUNT,
                     schedule_entry(candidate, first)))
        return false;
    guint kept = first + 1;
    for (guint i = kept; i < candidate->len; i++)
        if (i >= end || schedule_entry(candidate, i)->action == ACTION_VALUE)
            *schedule_entry(candidate, kept++) = *schedule_entry(candidate, i);
    g_array_set_size(candidate, kept);
    return true;
}

static bool merge_stretches(struct shrinker *shrinker)
{
    const guint length = length_of(shrinker);
    for (guint size = length; size >= 2; size = length <= SHORT ? size - 1 : size / 2) {
        const guint stride = length <= SHORT ? 1 : size / 2;
        if (try_move(shrinker, (struct move){.make = make_merged, .size = size, .end = stride},
                     ((length - size) / stride + 1) * MERGER_COUNT, NULL))
            return true;
    }
    return false;
}

static bool make_without_pair(const struct move *move, guint number, GArray *candidate)
{
    const guint later = number / move->size, earlier = number % move->size;
    if (earlier < later)
        g_array_remove_index(g_array_remove_index(candidate, later), earlier);
    return earlier < later;
}

/* Two holds of one thread, or a hold and the switch that ends it, need not be neighbours. */
static bool delete_pairs(struct shrinker *shrinker)
{
    const guint length = length_of(shrinker);
    return length > 2 && length <= SHORT &&
           try_move(shrinker, (struct move){.make = make_without_pair, .size = length},
                    length * length, NULL);
}

/* A long schedule's last few interventions seldom include all that matter, so there are better uses
 * of time than to try them together. */
static bool retrace_best(struct shrinker *shrinker)
{
    const bool singly = length_of(shrinker) > LONG && !shrinker->has_searched;
    return length_of(shrinker) > READABLE &&
           adopt(shrinker,
                 retrace(shrinker->attempts, shrinker->settings->failure, shrinker->best, singly));
}

/* The moves whose cost does not grow with the length. */
static void cut_down(struct shrinker *shrinker)
{
    if (length_of(shrinker) > SHORT)
        delete_kinds(shrinker);
    if (length_of(shrinker) > SHORT)
        try_move(shrinker, (struct move){.make = make_merged, .size = length_of(shrinker)},
                 MERGER_COUNT, NULL);
    do {
        if (length_of(shrinker) > SHORT)
            delete_tail(shrinker);
        delete_head(shrinker);
    } while (length_of(shrinker) > SHORT && retrace_best(shrinker));
}

static void polish(struct shrinker *shrinker)
{
    while (delete_chunks(shrinker) || make_holds(shrinker) || merge_stretches(shrinker) ||
           delete_pairs(shrinker) || retrace_best(shrinker) || reduce_values(shrinker))
        continue;
}

struct second_search {
    struct search *search;
    const struct failure *failure;
    uint64_t *steps; /* of the undisturbed run, or 0; atomic */
};

/* A run that is sampled only from shortly before its end has a short schedule. Where the failure
 * needs the program's last moments, it is as likely to fail as one that is sampled throughout. */
static void sample_late(struct picker_settings *picker, uint64_t steps)
{
    uint64_t random = picker->seed;
    if (picker->kind == PICKER_SAMPLE && steps > 0 && steps <= INT32_MAX)
        picker->first_step = steps - random_log_uniform(&random, (uint32_t)steps);
}

static void *attempt_plan(struct attempter *attempter, guint number, const void *data)
{
    (void)number;
    const struct second_search *second = data;
    struct run_plan plan = {0};
    search_plan(second->search, attempter_job(attempter), &plan);
    sample_late(&plan.picker, __atomic_load_n(second->steps, __ATOMIC_RELAXED));
    const struct run_result *result = attempter_run(attempter, &plan);
    if (result && result->totals.fired == 0)
        __atomic_store_n(second->steps, result->totals.steps, __ATOMIC_RELAXED);
    if (result)
        search_learn(second->search, attempter_job(attempter), result);
    return failing_new(result, second->failure, NULL);
}

/* Takes `found`. */
static void reduce_rival(struct shrinker *shrinker, struct failing *found)
{
    struct shrinker rival = {shrinker->attempts, shrinker->settings, found, false};
    cut_down(&rival);
    if (length_of(&rival) <= LONG)
        polish(&rival);
    if (schedule_is_simpler(rival.best->schedule, shrinker->best->schedule))
        adopt(shrinker, rival.best);
    else
        failing_free(rival.best);
}

/* A stop inside a language's runtime may only shift a later switch to the line that matters. */
static bool stops_in_runtime(const struct failing *failing)
{
    const struct intervention *only =
        failing->schedule->len == 1 ? schedule_entry(failing->schedule, 0) : NULL;
    return only && failing->has_actions && only->action != ACTION_VALUE &&
           !site_is_in_script(only->at.site);
}

static guint search_budget(const struct shrinker *shrinker)
{
    const guint length = length_of(shrinker);
    if (length <= READABLE)
        return length > 1 || stops_in_runtime(shrinker->best) ? BRIEF_SEARCH_RUNS : 0;
    return MIN((length - READABLE) * SEARCH_RUNS, MAX_SEARCH_RUNS);
}

/* No deletion turns a roundabout way to the failure into a direct one. So this looks for the
 * failure again, with the strategies whose plans are short, and reduces each way that it finds,
 * which counts as half of SEARCH_RUNS. */
static void search_again(struct shrinker *shrinker)
{
    static const char *const strategies[] = {"shallow", "actions", "reverse", "deepen",
                                             "faults",  "window",  "sample",  NULL};
    const struct search_settings settings = {
        .jobs = shrinker->settings->jobs,
        .strategies = strategies,
        .delaying_injectors = search_delaying_injectors(shrinker->settings->target)};
    uint64_t steps = 0;
    const struct second_search second = {search_new(&settings, NULL), shrinker->settings->failure,
                                         &steps};
    shrinker->has_searched = true;
    for (guint spent = 0, runs; spent < search_budget(shrinker); spent += runs + SEARCH_RUNS / 2) {
        struct failing *found = attempts_find(shrinker->attempts, search_budget(shrinker) - spent,
                                              attempt_plan, &second, failing_free, &runs);
        if (!found)
            break;
        reduce_rival(shrinker, found);
    }
    search_free(second.search);
}

/* The empty schedule, and then the one that is to be shrunk. */
static void *attempt_opening(struct attempter *attempter, guint number, const void *data)
{
    const struct move *move = data;
    const struct run_result *result = number == 0
                                          ? attempter_run(attempter, &(struct run_plan){0})
                                          : attempter_run_schedule(attempter, move->best->schedule);
    return failing_new(result, move->failure, NULL);
}

GArray *shrink_schedule(struct runner *runner, const struct attempt_settings *settings,
                        const GArray *failing, uint64_t *runs)
{
    const struct failing given = {.schedule = g_array_copy((GArray *)failing)};
    if (failing->len == 0)
        return given.schedule;
    struct shrinker shrinker = {attempts_new(runner, settings), settings, NULL, false};
    const struct move opening = {.best = &given, .failure = settings->failure};
    shrinker.best =
        attempts_find(shrinker.attempts, 2, attempt_opening, &opening, failing_free, NULL);
    GArray *best = given.schedule;
    if (shrinker.best) {
        cut_down(&shrinker);
        const bool is_long = length_of(&shrinker) > LONG;
        if (!is_long)
            polish(&shrinker);
        if (search_budget(&shrinker) > 0)
            search_again(&shrinker);
        if (length_of(&shrinker) > LONG)
            cut_down(&shrinker);
        if (is_long)
            polish(&shrinker);
        g_array_unref(best);
        best = g_array_ref(shrinker.best->schedule);
        failing_free(shrinker.best);
    }
    *runs += attempts_free(shrinker.attempts);
    return best;
}
