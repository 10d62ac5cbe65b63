/* Reverses a conflict again and again, each time in the latest run that showed it. A deep bug needs
 * a rare state, and then one narrow window in it. Other runs wander into the state, and this takes
 * the window in one step. Its own runs show new conflicts in turn, so the orderings that a bug
 * needs add up instead of multiplying.
 *
 * `reverse` asks whether a conflict matters at all. This asks in which state it does, and so keeps
 * at the conflicts that it has seldom managed to reverse: those are the ones that the program's
 * protocol is there to prevent, as with the unmet constraints of RFF (Wolff and others, ASPLOS
 * 2024).
 *
 * Invariant: no example is tried twice, and a conflict that is seldom seen is tried whenever it is.
 */
#include "delays.h"
#include "search/history.h"

enum {
    /* Bounds the memory. */
    MAX_GOALS = 1 << 10,
    /* Most bugs need one reversal, which `reverse` finds within about this many plans. */
    FIRST_PLANS = 16,
    /* Goals compared in one draw: all of a small program's, at a bounded cost in a large one. */
    RIVALS = 256,
    /* A reversal that came off, and did no harm, counts as this many tries more. */
    SUCCESS_STALENESS = 4,
    /* Up to this many threads have roles of their own, so a goal also names its two threads. */
    FEW_THREADS = 8,
    /* After a hold's end has been passed, the thread that passed it finishes its operation, which
     * logs at most this many events before the held thread's. */
    RELEASE_STEPS = 4
};

/* To have the later operation of a conflict come first. */
struct goal {
    uint64_t key;
    struct meeting first;
    struct meeting last;
    struct history *history; /* of the run that gave those; NULL once they have been tried */
    uint32_t staleness;
};

struct deepen {
    GHashTable *by_key; /* uint64_t * -> struct goal * */
    uint32_t count;
    uint32_t ready; /* goals with a history */
    struct goal goals[MAX_GOALS];
};

static void *create(const struct search_settings *settings)
{
    (void)settings;
    struct deepen *deepen = g_new0(struct deepen, 1);
    deepen->by_key = g_hash_table_new(g_int64_hash, g_int64_equal);
    return deepen;
}

static void destroy(void *state)
{
    struct deepen *deepen = state;
    for (uint32_t i = 0; i < deepen->count; i++)
        history_unref(deepen->goals[i].history);
    g_hash_table_unref(deepen->by_key);
    g_free(deepen);
}

static unsigned share(const void *state, const struct knowledge *knowledge)
{
    const struct deepen *deepen = state;
    if (deepen->ready == 0)
        return 0;
    if (knowledge->plans < FIRST_PLANS)
        return SHARE_SMALL;
    if (knowledge->plans < SHALLOW_PLANS)
        return SHARE_LARGE;
    return knowledge->plans < 2 * SHALLOW_PLANS ? 2 * SHARE_LARGE : 4 * SHARE_LARGE;
}

static struct goal *choose_goal(struct deepen *deepen, struct knowledge *knowledge)
{
    struct goal *best = NULL;
    const uint32_t start = random_below(&knowledge->random, deepen->count);
    for (uint32_t i = 0, rivals = 0; i < deepen->count && rivals < RIVALS; i++) {
        struct goal *goal = &deepen->goals[(start + i) % deepen->count];
        rivals += goal->history != NULL;
        if (goal->history && (!best || goal->staleness < best->staleness))
            best = goal;
    }
    return best;
}

/* The hold is the plan's first entry. What led to the state may have come after the conflict's
 * earlier operation, or may be what closes the window, so half of the plans keep it. */
static void plan(void *state, struct knowledge *knowledge, struct draft *draft)
{
    struct deepen *deepen = state;
    struct goal *goal = choose_goal(deepen, knowledge);
    const struct meeting *meeting = coin(knowledge) ? &goal->first : &goal->last;
    const uint32_t rank = coin(knowledge) ? RANK_PATIENT : 0;
    draft_add(draft, &(struct intervention){meeting->hold, meeting->until, ACTION_HOLD, rank});
    if (coin(knowledge))
        history_replay_around(goal->history, meeting->step, meeting->hold.thread, draft);
    else
        history_replay(goal->history, meeting->step, draft);
    draft_delay(draft, knowledge, meeting);
    draft->tag = goal->key;
    g_clear_pointer(&goal->history, history_unref);
    goal->staleness++;
    deepen->ready--;
}

/* Whether the plan's hold lasted until the later operation, and did not just run out. */
static bool was_reversed(const struct run_result *result)
{
    for (const struct fired *hold = result->fired; hold < result->fired + result->totals.fired;
         hold++) {
        const uint64_t end = MIN(hold->end_step, result->totals.steps);
        for (uint64_t back = 1;
             hold->planned == 0 && back <= RELEASE_STEPS && back + run_first_step(result) <= end;
             back++) {
            const struct place at = run_place(result, run_event(result, end - back));
            if (memcmp(&at, &hold->intervention.until, sizeof at) == 0)
                return true;
        }
    }
    return false;
}

static uint64_t key_of(const struct conflict *conflict, const struct run_result *result)
{
    const uint64_t sites = hash_mix(hash_mix(0, conflict->earlier), conflict->later);
    const uint64_t threads =
        (uint64_t)conflict->first.hold.thread << 32 | conflict->first.until.thread;
    return result->totals.threads <= FEW_THREADS ? hash_mix(sites, threads) : sites;
}

/* With no room, a new goal takes the place of a random one that has been tried; else NULL. */
static struct goal *find_goal(struct deepen *deepen, struct knowledge *knowledge, uint64_t key)
{
    struct goal *goal = g_hash_table_lookup(deepen->by_key, &key);
    if (goal)
        return goal;
    if (deepen->count < MAX_GOALS) {
        goal = &deepen->goals[deepen->count++];
    } else {
        goal = &deepen->goals[random_below(&knowledge->random, MAX_GOALS)];
        if (goal->staleness == 0)
            return NULL;
        g_hash_table_remove(deepen->by_key, goal);
    }
    goal->key = key;
    goal->staleness = 0;
    g_hash_table_add(deepen->by_key, goal);
    return goal;
}

static void learn(void *state, struct knowledge *knowledge, const struct lesson *lesson)
{
    struct deepen *deepen = state;
    struct goal *tried =
        lesson->own ? g_hash_table_lookup(deepen->by_key, &lesson->draft->tag) : NULL;
    if (tried && was_reversed(lesson->result))
        tried->staleness += SUCCESS_STALENESS;
    uint64_t reach;
    struct history *history = history_new_start(lesson->result, &reach);
    for (uint32_t i = 0; i < lesson->analysis->conflict_count; i++) {
        const struct conflict *conflict = &lesson->analysis->conflicts[i];
        struct goal *goal =
            conflict->first.step < reach && meeting_can_be_reversed(knowledge, &conflict->first)
                ? find_goal(deepen, knowledge, key_of(conflict, lesson->result))
                : NULL;
        if (!goal || goal == tried)
            continue;
        deepen->ready += !goal->history;
        history_unref(goal->history);
        goal->history = history_ref(history);
        goal->first = conflict->first;
        goal->last = conflict->last.step < reach ? conflict->last : conflict->first;
    }
    history_unref(history);
}

STRATEGY(deepen) = {
    .name = "deepen",
    .create = create,
    .destroy = destroy,
    .share = share,
    .plan = plan,
    .learn = learn,
};
