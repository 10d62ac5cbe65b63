#include "retrace.h"

enum {
    /* Interventions that may be the guilty ones, and the most that are tried together. Nearly all
     * real bugs need three orderings or fewer. */
    MAX_SUSPECTS = 10,
    MAX_GUILTY = 3,
    /* Up to this many faults are simply kept, and only the order of threads is retraced. */
    FEW_FAULTS = 6,
    /* Deleting interventions takes about two runs for each, so no more attempts than that are made
     * here, plus enough to try each suspect alone. */
    ATTEMPTS_PER_INTERVENTION = 2
};

/* Where in the undisturbed run the earliest of the suspects goes. */
enum anchor {
    ANCHOR_FROM_END, /* with as many visits to its site still to come */
    ANCHOR_FIRST,    /* at each thread's first visit */
    ANCHOR_SAME,     /* at the same place */
    ANCHOR_EVERY,    /* at every visit, from which the next round picks one; only alone */
    ANCHOR_COUNT
};

struct retracing {
    const struct failure *failure;
    const struct failing *from;
    GArray *kept;                    /* the faults that every attempt has */
    guint suspects[MAX_SUSPECTS];    /* indexes in the schedule, the latest first */
    struct place ends[MAX_SUSPECTS]; /* each one's place by ANCHOR_FROM_END */
    guint suspect_count;
    GArray *sets; /* of unsigned: a bit for each suspect that an attempt has, the likeliest first */
};

static const struct intervention *suspect(const struct retracing *retracing, guint number)
{
    return schedule_entry(retracing->from->schedule, retracing->suspects[number]);
}

static const struct context *context_of(const struct retracing *retracing, guint number)
{
    return &retracing->from->contexts[retracing->suspects[number]];
}

static void keep_few_faults(struct retracing *retracing)
{
    const GArray *schedule = retracing->from->schedule;
    for (guint i = 0; i < schedule->len; i++)
        if (schedule_entry(schedule, i)->action == ACTION_VALUE)
            g_array_append_vals(retracing->kept, schedule_entry(schedule, i), 1);
    if (retracing->kept->len > FEW_FAULTS)
        g_array_set_size(retracing->kept, 0);
}

/* The latest at each site: of the faults that are not kept, and of the stops that were raced. */
static void find_suspects(struct retracing *retracing)
{
    const struct failing *from = retracing->from;
    for (guint i = from->schedule->len; i-- > 0 && retracing->suspect_count < MAX_SUSPECTS;) {
        const struct intervention *entry = schedule_entry(from->schedule, i);
        bool is_suspect = entry->action == ACTION_VALUE
                              ? retracing->kept->len == 0
                              : can_hold(entry) && from->contexts[i].is_raced;
        for (guint k = 0; k < retracing->suspect_count; k++)
            is_suspect &= suspect(retracing, k)->at.site != entry->at.site;
        if (is_suspect)
            retracing->suspects[retracing->suspect_count++] = i;
    }
}

static void list_sets(struct retracing *retracing, int largest)
{
    for (int size = 1; size <= largest; size++)
        for (unsigned set = 1; set < 1U << retracing->suspect_count; set++)
            if (__builtin_popcount(set) == size)
                g_array_append_val(retracing->sets, set);
}

/* Threads that run the same code take each other's parts, so another will do for the suspect's. */
static struct place place_from_end(const struct run_result *result, struct place like,
                                   uint32_t left)
{
    struct place found = NOWHERE;
    for (uint32_t i = 0; i < result->totals.visits && found.thread != like.thread; i++) {
        const struct visit *visit = &result->visits[i];
        if (visit->site == like.site)
            found = (struct place){like.site, result->threads[visit->thread].id,
                                   visit->count > left ? visit->count - left : 1};
    }
    return found;
}

/* Its result is only a sign of success. */
static void *find_ends(struct attempter *attempter, guint index, const void *data)
{
    (void)index;
    struct retracing *retracing = *(struct retracing *const *)data;
    const struct run_result *result = attempter_run_schedule(attempter, retracing->kept);
    for (guint i = 0; result && i < retracing->suspect_count; i++)
        retracing->ends[i] = place_from_end(result, suspect(retracing, i)->at,
                                            context_of(retracing, i)->visits_left);
    return result ? retracing : NULL;
}

static struct place anchored(const struct retracing *retracing, guint number, enum anchor anchor)
{
    const struct place at = suspect(retracing, number)->at;
    if (anchor == ANCHOR_FROM_END)
        return retracing->ends[number];
    if (anchor == ANCHOR_SAME)
        return retracing->ends[number].occurrence == at.occurrence ? NOWHERE : at;
    return (struct place){at.site, THREAD_ANY, anchor == ANCHOR_FIRST ? 1 : OCCURRENCE_ANY};
}

/* The first visit to `site` once the plan's last intervention has fired. */
static struct place next_visit(const struct run_result *result, guint planned, site_key site)
{
    const struct fired *fired = result->fired, *end = fired + result->totals.fired;
    while (fired < end && fired->planned != planned - 1)
        fired++;
    for (uint64_t step = fired < end ? MAX(fired->step, run_first_step(result)) : UINT64_MAX;
         step < result->totals.steps; step++) {
        const struct place place = run_place(result, run_event(result, step));
        if (place.site == site)
            return place;
    }
    return NOWHERE;
}

/* A stop becomes a hold, ranked so that the threads of `set` go on in the order that they did. */
static struct intervention moved_to(const struct retracing *retracing, unsigned set, guint number,
                                    struct place at)
{
    struct intervention moved = *suspect(retracing, number);
    moved.at = at;
    if (moved.action == ACTION_VALUE)
        return moved;
    moved = hold_at(at, NOWHERE);
    for (guint i = 0; i < retracing->suspect_count; i++)
        moved.value += set >> i & 1 &&
                       context_of(retracing, i)->resumed < context_of(retracing, number)->resumed;
    return moved;
}

/* Adds the set's suspects in order, with a run after each to see where the next one belongs. The
 * log has no faults, so one that is not the first goes by the anchor too. */
static void *attempt_set(struct attempter *attempter, guint index, const void *data)
{
    const struct retracing *retracing = data;
    const unsigned set = g_array_index(retracing->sets, unsigned, index / ANCHOR_COUNT);
    const enum anchor anchor = index % ANCHOR_COUNT;
    if (anchor == ANCHOR_EVERY && __builtin_popcount(set) > 1)
        return NULL;
    g_autoptr(GArray) plan = g_array_copy(retracing->kept);
    const struct run_result *result = NULL;
    for (guint number = retracing->suspect_count; number-- > 0;) {
        if (!(set >> number & 1))
            continue;
        const struct intervention *next = suspect(retracing, number);
        const struct place at = result && next->action != ACTION_VALUE
                                    ? next_visit(result, plan->len, next->at.site)
                                    : anchored(retracing, number, anchor);
        const struct intervention moved = moved_to(retracing, set, number, at);
        g_array_append_val(plan, moved);
        if (at.site == SITE_NONE || !(result = attempter_run_schedule(attempter, plan)))
            return NULL;
    }
    return failing_new(result, retracing->failure, retracing->from->schedule);
}

struct failing *retrace(struct attempts *attempts, const struct failure *failure,
                        const struct failing *from, bool singly)
{
    g_autoptr(GArray) kept = g_array_new(FALSE, FALSE, sizeof(struct intervention));
    g_autoptr(GArray) sets = g_array_new(FALSE, FALSE, sizeof(unsigned));
    struct retracing retracing = {.failure = failure, .from = from, .kept = kept, .sets = sets};
    struct retracing *changeable = &retracing;
    keep_few_faults(&retracing);
    find_suspects(&retracing);
    list_sets(&retracing, singly ? 1 : MAX_GUILTY);
    if (sets->len == 0 || !attempts_find(attempts, 1, find_ends, &changeable, NULL, NULL))
        return NULL;
    const guint most =
        ANCHOR_COUNT * MAX_SUSPECTS + ATTEMPTS_PER_INTERVENTION * from->schedule->len;
    return attempts_find(attempts, MIN(sets->len * ANCHOR_COUNT, most), attempt_set, &retracing,
                         failing_free, NULL);
}
