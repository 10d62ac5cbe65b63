/* Aims faults at the windows that conflicts open: the places where a thread is about to touch
 * something that another may change first. Error paths are seldom written with such a window in
 * mind, and a fault that is placed at random all but never lands in one.
 *
 * A fault with a size is a delay, and stops the thread in the window. Any other is given to a
 * second thread, which waits just before it until the first is in the window. The first then stays
 * there until all that follows from the fault has happened.
 *
 * Invariant: the window that has been tried least, for how often it opens, goes next. */
#include "search/history.h"

enum {
    /* Bounds the memory. Later windows are left to the other strategies. */
    MAX_WINDOWS = 1 << 10,
    /* Windows compared in one draw: all of a small program's, at a bounded cost in a large one. */
    RIVALS = 64,
    /* With a fault that the user asked to have swept, it has a large share until it has made this
     * many plans for each window and site of that fault: enough for the first and the last opening,
     * and a few threads. */
    EAGER_ROUNDS = 8,
    /* Faults that are remembered: one for each site and thread. */
    MAX_FAULTS = 256,
    /* When all others wait, the held thread of the lower rank goes on. */
    FAULT_RANK = RANK_PATIENT,
    WINDOW_RANK = RANK_PATIENT + 1
};

struct window {
    uint64_t key;
    struct meeting first;
    struct meeting last;
    struct history *history; /* of the simplest run that opened it */
    uint32_t depth;          /* how many interventions that run had */
    uint32_t tries;
};

/* A fault that some run had, and its thread's last preemption point before it. */
struct known_fault {
    struct intervention fault;
    struct place before;
    uint32_t times; /* that runs have had one at this site in this thread */
};

struct windows {
    GHashTable *by_key; /* uint64_t * -> struct window * */
    uint32_t sweep_injectors;
    uint32_t count;
    uint64_t plans;
    uint32_t fault_count;
    struct known_fault faults[MAX_FAULTS];
    struct window all[MAX_WINDOWS];
};

static void *create(const struct search_settings *settings)
{
    struct windows *windows = g_new0(struct windows, 1);
    windows->by_key = g_hash_table_new(g_int64_hash, g_int64_equal);
    windows->sweep_injectors = settings->sweep_injectors;
    return windows;
}

static void destroy(void *state)
{
    struct windows *windows = state;
    for (uint32_t i = 0; i < windows->count; i++)
        history_unref(windows->all[i].history);
    g_hash_table_unref(windows->by_key);
    g_free(windows);
}

static unsigned group_share(const struct windows *windows, const struct knowledge *knowledge,
                            unsigned group)
{
    if (!group_has_faults(knowledge, group))
        return 0;
    const uint64_t pairs = (uint64_t)windows->count * profile_size(knowledge->profile, group);
    if (group_is_among(group, windows->sweep_injectors))
        return windows->plans < EAGER_ROUNDS * pairs ? 8 * SHARE_LARGE : SHARE_EVEN;
    if (knowledge->plans < SHALLOW_PLANS)
        return 0;
    return profile_alternatives(knowledge->profile, group) > MANY_SIZES ? SHARE_EVEN : SHARE_SMALL;
}

static unsigned share(const void *state, const struct knowledge *knowledge)
{
    const struct windows *windows = state;
    unsigned total = 0;
    for (unsigned group = ASPECT_INJECTOR; windows->count > 0 && group < GROUP_COUNT; group++)
        total += group_share(windows, knowledge, group);
    return total;
}

static unsigned draw_group(const struct windows *windows, struct knowledge *knowledge)
{
    uint32_t left = random_below(&knowledge->random, share(windows, knowledge));
    unsigned group = ASPECT_INJECTOR;
    for (; left >= group_share(windows, knowledge, group); group++)
        left -= group_share(windows, knowledge, group);
    return group;
}

static uint64_t staleness(const struct window *window)
{
    return (uint64_t)(window->tries + 1) * g_bit_storage(window->last.hold.occurrence);
}

static struct window *choose_window(struct windows *windows, struct knowledge *knowledge)
{
    const uint32_t start = random_below(&knowledge->random, windows->count);
    struct window *best = &windows->all[start];
    for (uint32_t i = 1; i < MIN(windows->count, RIVALS); i++) {
        struct window *window = &windows->all[(start + i) % windows->count];
        best = staleness(window) < staleness(best) ? window : best;
    }
    return best;
}

/* One of another thread than `held`, or NULL. Each thread is as likely as the next, since one that
 * does little beside the others has few faults, and as much to do with their windows. */
static const struct known_fault *draw_fault(const struct windows *windows,
                                            struct knowledge *knowledge, unsigned group,
                                            uint32_t held)
{
    const uint64_t salt = random_next(&knowledge->random);
    const struct known_fault *chosen = NULL;
    uint64_t least = UINT64_MAX;
    for (uint32_t i = 0; i < windows->fault_count; i++) {
        const struct place at = windows->faults[i].fault.at;
        const uint64_t lot =
            hash_mix(salt, at.thread) << 32 | random_next(&knowledge->random) >> 32;
        if (site_aspect(at.site) == group && at.thread != held && lot < least) {
            chosen = &windows->faults[i];
            least = lot;
        }
    }
    return chosen;
}

static void add_fault(const struct windows *windows, struct draft *draft,
                      struct knowledge *knowledge, unsigned group, struct place window)
{
    const struct known_fault *chosen = draw_fault(windows, knowledge, group, window.thread);
    draft_hold(draft, window, WINDOW_RANK);
    if (chosen) {
        draft_add(draft, &chosen->fault);
        draft_hold(draft, chosen->before, FAULT_RANK);
    }
}

static void plan(void *state, struct knowledge *knowledge, struct draft *draft)
{
    struct windows *windows = state;
    const unsigned group = draw_group(windows, knowledge);
    struct window *window = choose_window(windows, knowledge);
    const struct meeting *meeting = coin(knowledge) ? &window->first : &window->last;
    const struct place delay =
        profile_same_moment(knowledge->profile, meeting->hold, meeting->visits, group);
    const struct known_site *site = profile_find(knowledge->profile, delay.site);
    windows->plans++;
    window->tries++;
    if (site && site->alternatives > FEW_VALUES)
        draft_value(draft, delay, draw_value(knowledge, site->alternatives));
    else
        add_fault(windows, draft, knowledge, group, meeting->hold);
    history_replay(window->history, meeting->step, draft);
}

/* NULL if there is no room for a new one. */
static struct window *find_window(struct windows *windows, struct place hold)
{
    const uint64_t key = hash_mix(hash_mix(0, hold.site), hold.thread);
    struct window *window = g_hash_table_lookup(windows->by_key, &key);
    if (window || windows->count == MAX_WINDOWS)
        return window;
    window = &windows->all[windows->count++];
    *window = (struct window){.key = key, .depth = UINT32_MAX};
    g_hash_table_add(windows->by_key, window);
    return window;
}

static void offer(struct windows *windows, const struct meeting *meeting, struct history *history,
                  uint32_t depth)
{
    struct window *window = find_window(windows, meeting->hold);
    if (window && depth < window->depth) {
        history_unref(window->history);
        window->history = history_ref(history);
        window->depth = depth;
        window->first = window->last = *meeting;
    } else if (window && window->history == history) {
        window->first = meeting->step < window->first.step ? *meeting : window->first;
        window->last = meeting->step > window->last.step ? *meeting : window->last;
    }
}

/* The last point before `step` that is not a load or a store, since the focus may disarm those. */
static struct place lasting_point_before(const struct run_result *result, uint64_t step)
{
    for (; step > run_first_step(result) + 1 && step <= result->totals.steps; step--) {
        const struct event *event = run_event(result, step - 1);
        if (!event || !operation_is_plain(result->visits[event->visit].operation))
            break;
    }
    return run_place_before(result, step);
}

/* Each occurrence that runs have had is as likely as any other to be the one that is kept. */
static void note_fault(struct windows *windows, struct knowledge *knowledge,
                       const struct run_result *result, const struct fired *fired)
{
    const struct place at = fired->intervention.at;
    const struct place before = lasting_point_before(result, fired->step);
    if (before.thread != at.thread)
        return;
    struct known_fault *known = windows->faults, *end = known + windows->fault_count;
    while (known < end && (known->fault.at.site != at.site || known->fault.at.thread != at.thread))
        known++;
    if (known == windows->faults + MAX_FAULTS)
        return;
    windows->fault_count += known == end;
    if (one_in(knowledge, ++known->times))
        *known = (struct known_fault){fired->intervention, before, known->times};
}

/* A fault that comes before any conflict has no window to land in. What follows a swept fault is an
 * error path, whose windows would crowd out those of the usual one. */
static void learn(void *state, struct knowledge *knowledge, const struct lesson *lesson)
{
    struct windows *windows = state;
    const struct run_result *result = lesson->result;
    const struct analysis *analysis = lesson->analysis;
    bool has_faults = false;
    for (unsigned group = ASPECT_INJECTOR; group < GROUP_COUNT; group++)
        has_faults |= profile_size(knowledge->profile, group) > 0;
    struct history *history = has_faults ? history_new(result) : NULL;
    if (!history)
        return;
    uint64_t first_conflict = UINT64_MAX;
    for (uint32_t i = 0; i < analysis->conflict_count; i++)
        first_conflict = MIN(first_conflict, analysis->conflicts[i].first.step);
    bool has_error = false;
    for (const struct fired *fired = result->fired; fired < result->fired + result->totals.fired;
         fired++) {
        const unsigned group = site_aspect(fired->intervention.at.site);
        has_error |= group_is_among(group, windows->sweep_injectors);
        if (group >= ASPECT_INJECTOR && fired->step >= first_conflict)
            note_fault(windows, knowledge, result, fired);
    }
    for (uint32_t i = 0; !has_error && i < analysis->conflict_count; i++) {
        offer(windows, &analysis->conflicts[i].first, history, result->totals.fired);
        offer(windows, &analysis->conflicts[i].last, history, result->totals.fired);
    }
    history_unref(history);
}

STRATEGY(window) = {
    .name = "window",
    .create = create,
    .destroy = destroy,
    .share = share,
    .plan = plan,
    .learn = learn,
};
