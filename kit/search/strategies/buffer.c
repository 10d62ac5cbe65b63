/* Aims the `store-buffer` injector. A buffered store matters only on a cycle (Shasha and Snir,
 * TOPLAS 1988): a thread stores to one address and then loads another, while other threads write
 * the second and then touch the first, all with no common lock. A plan buffers the store, and holds
 * its thread just after the load. If the other write came first, it holds that one back too.
 *
 * Invariant: a store and a load that have been tried least go next, and a pair with a fence between
 * them is soon left alone. */
#include "record/conflict.h"
#include "search/history.h"

enum {
    /* Bounds the memory, and the work of a draw. */
    MAX_GAPS = 256,
    /* A thread's latest stores that a load is paired with, and how many of its events they may lie
     * back. The runtime keeps a buffer for little longer. */
    RECENT_STORES = 4,
    MAX_DISTANCE = 24,
    /* Reading a log twice more is too slow for every run. The first show most of what there is. */
    FIRST_READINGS = 16,
    READING_PERIOD = 16,
    /* Other bugs are far more common, so it waits for this many plans, and has a large share only
     * for this many of its own. Then it keeps below a tenth of the runs. */
    FIRST_PLANS = 12,
    EAGER_PLANS = 32,
    /* A pair's staleness grows by 1 with each try, and by this much if the load never passed the
     * store. At the second figure, more tries are unlikely to help. */
    MISS_STALENESS = 8,
    EXHAUSTED = 32,
    /* A pair's first tries are plain: one at its first occasion and one at its last. */
    PLAIN_TRIES = 2,
    /* Random holds, of which one may stop a third thread in the right place. */
    THIRD_THREAD_HOLDS = 3,
    /* After those, a later run replaces its example with these odds. */
    REFRESH_ODDS = 4,
    /* Up to this many threads have roles of their own, so a pair also names its thread. */
    FEW_THREADS = 8
};

/* One time that a thread made the store and then the load. */
struct occasion {
    struct place store;
    struct place load;
    struct place write; /* the latest by another thread to what was loaded, if there was one */
    struct place read;  /* the latest of that value by a third thread, likewise */
    uint64_t store_step;
    uint64_t write_step;
};

/* A store and a later load, between which a fence may be missing. */
struct gap {
    uint64_t key;
    struct occasion first;
    struct occasion last;
    struct history *history;
    uint64_t reading; /* that last met it */
    bool follows;     /* that reading is giving it a new example */
    uint32_t tries;
    uint32_t staleness;
};

struct gaps {
    uint32_t aspect; /* of the injector's choices, or 0 if it is off */
    uint64_t plans;
    uint64_t runs;
    uint32_t count;
    struct gap all[MAX_GAPS];
};

static void *create(const struct search_settings *settings)
{
    struct gaps *gaps = g_new0(struct gaps, 1);
    if (settings->buffering_injectors)
        gaps->aspect = ASPECT_INJECTOR + (uint32_t)__builtin_ctz(settings->buffering_injectors);
    return gaps;
}

static void destroy(void *state)
{
    struct gaps *gaps = state;
    for (uint32_t i = 0; i < gaps->count; i++)
        history_unref(gaps->all[i].history);
    g_free(gaps);
}

static uint32_t freshest(const struct gaps *gaps, uint32_t start)
{
    uint32_t best = start;
    for (uint32_t i = 1; i < gaps->count; i++)
        if (gaps->all[(start + i) % gaps->count].staleness < gaps->all[best].staleness)
            best = (start + i) % gaps->count;
    return best;
}

static unsigned share(const void *state, const struct knowledge *knowledge)
{
    const struct gaps *gaps = state;
    if (gaps->count == 0 || knowledge->plans < FIRST_PLANS)
        return 0;
    const uint32_t staleness = gaps->all[freshest(gaps, 0)].staleness;
    if (staleness >= EXHAUSTED)
        return SHARE_SMALL;
    return gaps->plans < EAGER_PLANS && staleness < MISS_STALENESS ? SHARE_LARGE / 2
                                                                   : SHARE_EVEN * 3 / 2;
}

/* The point after a load exists only while a store is buffered, so this is its first occurrence. */
static struct place after_load(const struct occasion *occasion)
{
    return (struct place){site_with_aspect(occasion->load.site, ASPECT_AFTER),
                          occasion->load.thread, 1};
}

static void add_buffering(const struct gaps *gaps, struct draft *draft,
                          const struct occasion *occasion, uint32_t rank)
{
    struct place store = occasion->store;
    store.site = site_with_aspect(store.site, gaps->aspect);
    draft_hold(draft, after_load(occasion), rank);
    draft_value(draft, store, 1);
}

/* Later tries vary the rest of the run, as a cycle through three threads needs. */
static void plan(void *state, struct knowledge *knowledge, struct draft *draft)
{
    struct gaps *gaps = state;
    draft->tag = freshest(gaps, random_below(&knowledge->random, gaps->count));
    struct gap *gap = &gaps->all[draft->tag];
    const bool is_plain = gap->tries < PLAIN_TRIES;
    const bool has_two = gap->first.store_step != gap->last.store_step;
    const struct occasion *occasion =
        (is_plain ? gap->tries == 0 : coin(knowledge)) ? &gap->first : &gap->last;
    const bool holds_write = occasion->write.site != SITE_NONE &&
                             (is_plain ? has_two || gap->tries == 0 : coin(knowledge));
    gaps->plans++;
    gap->tries++;
    gap->staleness++;
    add_buffering(gaps, draft, occasion, RANK_PATIENT);
    if (holds_write)
        draft_add(draft, &(struct intervention){occasion->write, occasion->load, ACTION_HOLD, 0});
    const uint64_t first_step =
        holds_write ? MIN(occasion->write_step, occasion->store_step) : occasion->store_step;
    history_replay(gap->history, first_step, draft);
    if (!is_plain && coin(knowledge)) {
        const struct gap *other = &gaps->all[random_below(&knowledge->random, gaps->count)];
        add_buffering(gaps, draft, &other->first,
                      RANK_PATIENT + random_below(&knowledge->random, 2));
    }
    /* A third thread must see the held write, and so has to wait for it too. */
    if (!is_plain && holds_write && occasion->read.site != SITE_NONE && coin(knowledge)) {
        draft_hold(draft, occasion->read, 0);
    } else if (!is_plain && holds_write && coin(knowledge)) {
        draft_random_holds(draft, knowledge, THIRD_THREAD_HOLDS);
    } else if (!is_plain && coin(knowledge)) {
        draft_picker(draft, knowledge, PICKER_SAMPLE);
        draft->picker.first_step = first_step;
    }
}

/* ---- Reading a log ---- */

/* A step of the log plus 1, or 0 for none, and the index of its thread. */
struct mark {
    uint64_t step;
    uint32_t thread;
};

/* Two marks of different threads, so that each thread finds one that is not its own. */
struct marks {
    struct mark two[2];
};

/* What threads did to one address. */
struct word {
    uint64_t address;
    struct marks first_writes;
    struct marks last_touches;
    struct marks writes_so_far;
    struct marks loads_so_far;
};

struct recent_stores {
    uint64_t steps[RECENT_STORES]; /* by `stores` modulo the size */
    uint32_t ages[RECENT_STORES];  /* the thread's `events` at each */
    uint32_t stores;
    uint32_t events;
};

struct reading {
    struct gaps *gaps;
    struct knowledge *knowledge;
    const struct run_result *result;
    struct site_set unlocked; /* the sites of conflicts with no common lock */
    GHashTable *words;        /* uint64_t * -> struct word *, which it owns */
    struct history *history;
    uint64_t reach;
};

static void mark_latest(struct marks *marks, struct mark mark)
{
    if (marks->two[0].thread != mark.thread)
        marks->two[1] = marks->two[0];
    marks->two[0] = mark;
}

static void mark_earliest(struct marks *marks, struct mark mark)
{
    if (!marks->two[0].step || (!marks->two[1].step && marks->two[0].thread != mark.thread))
        marks->two[marks->two[0].step != 0] = mark;
}

static struct mark mark_of_other(const struct marks *marks, uint32_t thread)
{
    return marks->two[marks->two[0].thread == thread];
}

/* NULL unless the event is the start of an instruction in such a conflict. */
static struct word *word_at(struct reading *reading, const struct event *event)
{
    const struct visit *visit = event ? &reading->result->visits[event->visit] : NULL;
    if (!visit || site_aspect(visit->site) != ASPECT_BEFORE ||
        !(operation_effects(visit->operation) & EFFECT_INSTRUCTION) ||
        !site_set_has(&reading->unlocked, visit->site))
        return NULL;
    struct word *word = g_hash_table_lookup(reading->words, &event->object);
    if (!word) {
        word = g_new0(struct word, 1);
        word->address = event->object;
        g_hash_table_add(reading->words, word);
    }
    return word;
}

static void note_gap(struct reading *reading, const struct occasion *occasion)
{
    struct gaps *gaps = reading->gaps;
    const uint32_t thread =
        reading->result->totals.threads <= FEW_THREADS ? occasion->store.thread : THREAD_ANY;
    const uint64_t key =
        hash_mix(hash_mix(hash_mix(0, occasion->store.site), occasion->load.site), thread);
    struct gap *gap = gaps->all;
    while (gap < gaps->all + gaps->count && gap->key != key)
        gap++;
    if (gap == gaps->all + MAX_GAPS)
        return;
    gaps->count += gap == gaps->all + gaps->count;
    if (gap->reading != gaps->runs) {
        gap->reading = gaps->runs;
        gap->follows = !gap->history ||
                       (gap->tries >= PLAIN_TRIES && one_in(reading->knowledge, REFRESH_ODDS));
        if (gap->follows) {
            history_unref(gap->history);
            gap->key = key;
            gap->history = history_ref(reading->history);
            gap->first = *occasion;
        }
    }
    if (gap->follows)
        gap->last = *occasion;
}

static void pair_with_stores(struct reading *reading, const struct recent_stores *recent,
                             const struct event *load, const struct word *loaded)
{
    const struct run_result *result = reading->result;
    const uint32_t thread = result->visits[load->visit].thread;
    const struct mark write = mark_of_other(&loaded->first_writes, thread);
    const struct mark before = mark_of_other(&loaded->writes_so_far, thread);
    const struct mark read = mark_of_other(&loaded->loads_so_far, thread);
    const bool saw_write = read.step > before.step && read.thread != before.thread;
    for (uint32_t i = 0; write.step && i < MIN(recent->stores, RECENT_STORES); i++) {
        const struct event *store = run_event(result, recent->steps[i]);
        const struct word *stored = word_at(reading, store);
        const struct mark touch = mark_of_other(&stored->last_touches, thread);
        if (stored == loaded || recent->events - recent->ages[i] > MAX_DISTANCE || !touch.step ||
            (touch.thread == write.thread && touch.step < write.step))
            continue;
        note_gap(reading, &(struct occasion){run_place(result, store), run_place(result, load),
                                             run_place_before(result, before.step),
                                             run_place_before(result, saw_write ? read.step : 0),
                                             recent->steps[i], before.step - 1});
    }
}

/* Anything but a plain load or store drains a buffer, or is a call that may. */
static void find_gaps(struct reading *reading)
{
    const struct run_result *result = reading->result;
    struct recent_stores *recents = g_new0(struct recent_stores, result->totals.threads);
    for (uint64_t step = run_first_step(result); step < MIN(result->totals.steps, reading->reach);
         step++) {
        const struct event *event = run_event(result, step);
        if (!event)
            continue;
        const struct visit *visit = &result->visits[event->visit];
        struct recent_stores *recent = &recents[visit->thread];
        struct word *word = word_at(reading, event);
        recent->events++;
        if (!operation_is_plain(visit->operation))
            recent->stores = 0;
        if (word && visit->operation == OP_LOAD)
            pair_with_stores(reading, recent, event, word);
        if (word)
            mark_latest(visit->operation == OP_LOAD ? &word->loads_so_far : &word->writes_so_far,
                        (struct mark){step + 1, visit->thread});
        if (word && visit->operation == OP_STORE) {
            recent->ages[recent->stores % RECENT_STORES] = recent->events;
            recent->steps[recent->stores++ % RECENT_STORES] = step;
        }
    }
    g_free(recents);
}

static void read_log(struct reading *reading)
{
    const struct run_result *result = reading->result;
    for (uint64_t step = run_first_step(result); step < result->totals.steps; step++) {
        const struct event *event = run_event(result, step);
        struct word *word = word_at(reading, event);
        if (!word)
            continue;
        const struct visit *visit = &result->visits[event->visit];
        mark_latest(&word->last_touches, (struct mark){step + 1, visit->thread});
        if (visit->operation != OP_LOAD)
            mark_earliest(&word->first_writes, (struct mark){step + 1, visit->thread});
    }
    find_gaps(reading);
}

/* A conflict's hold is at its own site unless a common lock puts it earlier. False if no plain
 * store is in one. */
static bool find_unlocked(struct reading *reading, const struct analysis *analysis)
{
    for (uint32_t i = 0; i < analysis->conflict_count; i++) {
        const struct conflict *conflict = &analysis->conflicts[i];
        if (conflict->first.hold.site == conflict->earlier) {
            site_set_add(&reading->unlocked, conflict->earlier);
            site_set_add(&reading->unlocked, conflict->later);
        }
    }
    for (uint32_t i = 0; i < reading->result->totals.visits; i++)
        if (reading->result->visits[i].operation == OP_STORE &&
            site_set_has(&reading->unlocked, reading->result->visits[i].site))
            return true;
    return false;
}

static bool reached(const struct run_result *result, struct place place)
{
    for (uint32_t i = 0; i < result->totals.visits; i++)
        if (result->visits[i].site == place.site)
            return true;
    return false;
}

static void learn(void *state, struct knowledge *knowledge, const struct lesson *lesson)
{
    struct gaps *gaps = state;
    if (lesson->own && !reached(lesson->result, after_load(&gaps->all[lesson->draft->tag].first)))
        gaps->all[lesson->draft->tag].staleness += MISS_STALENESS;
    gaps->runs++;
    if (!gaps->aspect || (gaps->runs > FIRST_READINGS && gaps->runs % READING_PERIOD != 0))
        return;
    struct reading reading = {.gaps = gaps, .knowledge = knowledge, .result = lesson->result};
    if (!find_unlocked(&reading, lesson->analysis))
        return;
    reading.words = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    reading.history = history_new_start(lesson->result, &reading.reach);
    read_log(&reading);
    history_unref(reading.history);
    g_hash_table_unref(reading.words);
}

STRATEGY(buffer) = {
    .name = "buffer",
    .create = create,
    .destroy = destroy,
    .share = share,
    .plan = plan,
    .learn = learn,
};
