/* Conflict-directed reversal, after dynamic partial-order reduction (Flanagan and Godefroid, POPL
 * 2005) and race-directed testing (Sen, PLDI 2008): repeat a run up to the first of two conflicting
 * operations, and hold that thread until the second is done. Conflicts are kept by their two sites,
 * so a hundred like threads, or a million turns of a loop, make one.
 *
 * Invariant: the conflict that has been tried least, for its grade, goes next. */
#include "delays.h"
#include "search/history.h"

enum {
    /* Bounds the memory. A search seldom has the runs to try more conflicts than this. */
    MAX_PAIRS = 1 << 10,
    SITE_COUNTERS = 1 << 10,
    /* Pairs compared in one draw: all of a small program's, at a bounded cost in a large one. */
    RIVALS = 64,
    /* A prime above MAX_PAIRS, so that stepping by it meets no pair twice. */
    STRIDE = 7919,
    /* With few conflicts, it has a large share for this many plans, and so tries each several ways.
     */
    EAGER_PLANS = 24,
    /* A pair's first tries start from the simplest run that showed it, for a short schedule. */
    SIMPLE_TRIES = 2,
    /* Locks in opposite orders go before all else for those tries, but for at most this many. */
    URGENT_PLANS = 32,
    /* After those, a simpler run replaces its example with these odds, and any other run with half
     * the chance. So examples drift deeper, but last long enough to be tried. */
    REFRESH_ODDS = 4,
    /* A pair's staleness starts at the first of these, and each try of its own adds the second. */
    UNTRIED_STALENESS = 2,
    TRY_STALENESS = 4,
    /* Pairs that are held at one site mostly make the same run, so a try of any adds this. */
    SITE_STALENESS = 3,
    /* One site in a lock function serves all its callers, so this many of its first occurrences
     * count as sites of their own. */
    DISTINCT_TURNS = 3,
    /* It grows by this if some run has had the opposite order and no harm came of it. One that
     * synchronisation fixed does not count: it is the other half of two atomic updates in a row. */
    SEEN_STALENESS = 1,
    /* A pair of a language's own actions is in the program, and most others beside it are in its
     * runtime, which is better tested. So the others are this much staler. */
    NATIVE_STALENESS_FACTOR = 4,
    /* Added to the bits in the length of an example's schedule, to soften that factor. */
    DEPTH_DAMPING = 2,
    /* A schedule with more interventions than this is mostly noise, and is costly to repeat. Its
     * conflicts are tried in the undisturbed run; `deepen` tries them where they were seen. */
    LONGEST_REPEATED = 64
};

struct pair {
    uint64_t key;
    struct conflict example;
    struct history *history; /* of the run that gave the example */
    uint32_t depth;          /* how many interventions that run had */
    uint32_t tries;
};

struct reverse {
    bool has_cycles;
    uint32_t urgent_plans;
    GHashTable *by_key; /* uint64_t * -> struct pair * */
    uint64_t plans;
    uint32_t count;
    uint32_t untried;                   /* not counting GRADE_ORDERED */
    uint32_t site_tries[SITE_COUNTERS]; /* by a hash of the site held */
    struct pair pairs[MAX_PAIRS];
};

static void *create(const struct search_settings *settings)
{
    (void)settings;
    struct reverse *reverse = g_new0(struct reverse, 1);
    reverse->by_key = g_hash_table_new(g_int64_hash, g_int64_equal);
    return reverse;
}

static void destroy(void *state)
{
    struct reverse *reverse = state;
    for (uint32_t i = 0; i < reverse->count; i++)
        history_unref(reverse->pairs[i].history);
    g_hash_table_unref(reverse->by_key);
    g_free(reverse);
}

static bool is_untried(const struct pair *pair)
{
    return pair->tries == 0 && pair->example.grade != GRADE_ORDERED;
}

/* The index of a pair that goes before all else, or `count` if there is none. */
static uint32_t find_urgent(const struct reverse *reverse)
{
    uint32_t index =
        reverse->has_cycles && reverse->urgent_plans < URGENT_PLANS ? 0 : reverse->count;
    while (index < reverse->count && !(reverse->pairs[index].example.closes_cycle &&
                                       reverse->pairs[index].tries < SIMPLE_TRIES))
        index++;
    return index;
}

/* Some pairs stay untried for long, because others stand for them; those earn no large share. */
static unsigned share(const void *state, const struct knowledge *knowledge)
{
    (void)knowledge;
    const struct reverse *reverse = state;
    if (reverse->count == 0)
        return 0;
    if (find_urgent(reverse) < reverse->count)
        return SHARE_URGENT;
    const bool is_eager =
        reverse->plans < EAGER_PLANS || (reverse->untried > 0 && reverse->plans < reverse->count);
    return is_eager ? 2 * SHARE_LARGE : SHARE_LARGE / 2;
}

static uint64_t key_of(site_key earlier, site_key later)
{
    return hash_mix(hash_mix(0, earlier), later);
}

static uint32_t *site_tries(struct reverse *reverse, const struct pair *pair)
{
    const struct place *hold = &pair->example.first.hold;
    const uint64_t turn = MIN(hold->occurrence, DISTINCT_TURNS);
    return &reverse->site_tries[hash_mix(hash_mix(0, hold->site), turn) % SITE_COUNTERS];
}

/* Lower for an order that no run has shown, for a place not yet held, and for a simple example. */
static uint64_t staleness(struct reverse *reverse, const struct pair *pair)
{
    /* A pair that synchronisation ordered can seldom be reversed, so it waits for the others. */
    static const uint8_t weights[] = {[GRADE_BARE] = 2,
                                      [GRADE_DATA] = 3,
                                      [GRADE_RACE] = 4,
                                      [GRADE_TIMED] = 4,
                                      [GRADE_ORDERED] = 12};
    const uint64_t opposite = key_of(pair->example.later, pair->example.earlier);
    const struct pair *reversed = g_hash_table_lookup(reverse->by_key, &opposite);
    const bool seen_reversed = reversed && reversed->example.grade != GRADE_ORDERED;
    const bool is_in_script =
        site_is_action(pair->example.earlier) && site_is_action(pair->example.later);
    return (is_in_script ? 1U : NATIVE_STALENESS_FACTOR) *
           (UNTRIED_STALENESS + (seen_reversed ? SEEN_STALENESS : 0U) +
            TRY_STALENESS * (uint64_t)pair->tries +
            SITE_STALENESS * (uint64_t)*site_tries(reverse, pair)) *
           weights[pair->example.grade] * (DEPTH_DAMPING + g_bit_storage(pair->depth + 1));
}

static struct pair *choose_pair(struct reverse *reverse, struct knowledge *knowledge)
{
    const uint32_t urgent = find_urgent(reverse);
    if (urgent < reverse->count) {
        reverse->urgent_plans++;
        return &reverse->pairs[urgent];
    }
    struct pair *best = NULL;
    uint64_t least = UINT64_MAX;
    const uint32_t start = random_below(&knowledge->random, reverse->count);
    for (uint32_t i = 0; i < MIN(reverse->count, RIVALS); i++) {
        struct pair *pair = &reverse->pairs[(start + i * STRIDE) % reverse->count];
        const uint64_t stale = staleness(reverse, pair);
        if (stale < least) {
            best = pair;
            least = stale;
        }
    }
    return best;
}

/* A thread that has read may act on it at any later moment, so at first it waits for all that the
 * others have left. A write may have to land in a narrow gap instead. The hold outranks those of
 * the history, so that it is not the first to end when all are held. */
static struct intervention make_hold(struct reverse *reverse, const struct pair *pair,
                                     const struct meeting *meeting, struct knowledge *knowledge)
{
    struct intervention hold = {meeting->hold, meeting->after, ACTION_HOLD, RANK_PATIENT - 1};
    if ((pair->tries == 1 && pair->example.reads) || coin(knowledge))
        hold.until = NOWHERE;
    /* Where one thread's loop ends before the other starts, they only ever meet at its last turn.
     */
    if (*site_tries(reverse, pair) > 1 && hold.at.occurrence > 1 && !meeting->lapse &&
        coin(knowledge))
        hold.at.occurrence = random_log_uniform(&knowledge->random, hold.at.occurrence - 1);
    return hold;
}

static void plan(void *state, struct knowledge *knowledge, struct draft *draft)
{
    struct reverse *reverse = state;
    struct pair *pair = choose_pair(reverse, knowledge);
    reverse->untried -= is_untried(pair);
    reverse->plans++;
    pair->tries++;
    ++*site_tries(reverse, pair);
    const struct meeting *meeting = coin(knowledge) ? &pair->example.last : &pair->example.first;
    struct intervention hold = make_hold(reverse, pair, meeting, knowledge);
    /* A wider hold takes effect early, and then the example's schedule may only get in its way. */
    const bool is_wide = !meeting->lapse && widen_place(knowledge, &hold.at);
    const bool is_long = !meeting->lapse && pair->depth > LONGEST_REPEATED;
    const bool afresh = is_long || (is_wide && coin(knowledge));
    draft_add(draft, &hold);
    history_replay(pair->history, afresh ? 0 : meeting->step, draft);
    draft_delay(draft, knowledge, meeting);
    /* A use after free seldom fails unless the memory is poisoned. */
    if (pair->example.frees && group_has_faults(knowledge, ASPECT_HEAP))
        draft_group_faults(draft, knowledge, ASPECT_HEAP);
}

/* With no room, takes the place of a random pair. NULL if that one is untried and as good. */
static struct pair *make_room(struct reverse *reverse, struct knowledge *knowledge,
                              const struct conflict *conflict)
{
    if (reverse->count < MAX_PAIRS)
        return &reverse->pairs[reverse->count++];
    struct pair *pair = &reverse->pairs[random_below(&knowledge->random, MAX_PAIRS)];
    if (pair->tries == 0 && pair->example.grade <= conflict->grade)
        return NULL;
    reverse->untried -= is_untried(pair);
    g_hash_table_remove(reverse->by_key, pair);
    history_unref(pair->history);
    return pair;
}

static bool is_better_example(const struct pair *pair, const struct conflict *conflict,
                              uint32_t depth, struct knowledge *knowledge)
{
    if (conflict->grade != pair->example.grade)
        return conflict->grade < pair->example.grade;
    if (pair->tries < SIMPLE_TRIES)
        return depth < pair->depth;
    return one_in(knowledge, depth < pair->depth ? REFRESH_ODDS : 2 * REFRESH_ODDS);
}

static void offer(struct reverse *reverse, struct knowledge *knowledge,
                  const struct conflict *conflict, struct history *history, uint32_t depth)
{
    const uint64_t key = key_of(conflict->earlier, conflict->later);
    struct pair *pair = g_hash_table_lookup(reverse->by_key, &key);
    if (pair) {
        if (!is_better_example(pair, conflict, depth, knowledge))
            return;
        reverse->untried -= is_untried(pair);
        history_unref(pair->history);
    } else if ((pair = make_room(reverse, knowledge, conflict))) {
        *pair = (struct pair){.key = key};
        g_hash_table_add(reverse->by_key, pair);
    } else {
        return;
    }
    reverse->has_cycles |= conflict->closes_cycle;
    pair->example = *conflict;
    pair->depth = depth;
    pair->history = history_ref(history);
    reverse->untried += is_untried(pair);
}

static void learn(void *state, struct knowledge *knowledge, const struct lesson *lesson)
{
    uint64_t reach;
    struct history *history = history_new_start(lesson->result, &reach);
    for (uint32_t i = 0; i < lesson->analysis->conflict_count; i++) {
        struct conflict conflict = lesson->analysis->conflicts[i];
        if (conflict.grade == GRADE_TIMED && !delay_is_possible(knowledge, conflict.first.lapse))
            conflict.grade = GRADE_ORDERED;
        if (meeting_can_be_reversed(knowledge, &conflict.first))
            offer(state, knowledge, &conflict, history, lesson->result->totals.fired);
    }
    history_unref(history);
}

STRATEGY(reverse) = {
    .name = "reverse",
    .precedence = PRECEDENCE_AIMED,
    .create = create,
    .destroy = destroy,
    .share = share,
    .plan = plan,
    .learn = learn,
};
