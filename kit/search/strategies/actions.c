/* Reverses the conflicts between a language's own actions, before the search turns to the runtime
 * and the tools around it. Those conflicts are few, and the program's bugs are among them.
 *
 * What a reversal does depends on how far the later thread had got when the earlier one acted. So
 * each place at which that thread was waiting makes a lead of its own, and the nearer it was to its
 * operation, the sooner the lead is tried. One reversal thus sets the scene for the next.
 *
 * Invariant: a lead is tried a fixed number of times, and what is left is for `reverse`. */
#include "delays.h"
#include "search/history.h"

enum {
    /* Bounds the memory. Further leads are left to the other strategies. */
    MAX_LEADS = 1 << 11,
    COUNTERS = 1 << 10,
    /* One try ends the hold at the later operation, and one when the others have no more to do. */
    MOST_TRIES = 2,
    /* It has over half of the runs for this many plans, in which it finds most of what it will. */
    EAGER_PLANS = 128,
    EAGER_SHARE = 10 * SHARE_LARGE,
    /* The later operation is looked for among this many steps. Failing that, its thread is taken to
     * have had at least this many events to go. */
    FARTHEST_STEPS = 512,
    FAR_EVENTS = 64,
    /* Whether a lock cycle closes depends on the state, so this many turns of its site are leads.
     */
    CYCLE_TURNS = 8,
    /* Turns that lie further apart have a sleep between them, which only a delay can bridge. */
    LEAST_LAPSE_NANOSECONDS = 1000 * 1000,
    /* A lead's doubt is multiplied by these if it is only about who gets a lock or a queue first,
     * and if its run has used up some of the time for delays. */
    SYNCHRONISING_DOUBT = 2,
    DELAYED_DOUBT = 2,
    /* A lead with no conflict behind it goes last, and is offered only while there are few. */
    BLIND_DOUBT = 256,
    BLIND_LEADS = 4,
    /* Added to the bits in the length of a lead's schedule, to soften that factor. */
    DEPTH_DAMPING = 4,
    /* A lead's staleness starts at the first of these. The others are added by each try of its own,
     * of a lead with the same two sites, and of one that is held at the same place. */
    UNTRIED_STALENESS = 2,
    TRY_STALENESS = 2,
    PAIR_STALENESS = 1,
    HOLD_STALENESS = 2
};

struct lead {
    uint64_t key;
    uint64_t pair; /* a hash of the two sites */
    struct meeting meeting;
    struct history *history;
    uint32_t doubt; /* the greater, the less it promises */
    uint32_t tries;
    bool waits_for_all; /* in its next try */
};

struct actions {
    GHashTable *by_key; /* uint64_t * -> struct lead * */
    uint64_t plans;
    uint32_t count;
    uint32_t open; /* leads with tries left */
    uint32_t pair_tries[COUNTERS];
    uint32_t hold_tries[COUNTERS];
    struct lead leads[MAX_LEADS];
};

static void *create(const struct search_settings *settings)
{
    (void)settings;
    struct actions *actions = g_new0(struct actions, 1);
    actions->by_key = g_hash_table_new(g_int64_hash, g_int64_equal);
    return actions;
}

static void destroy(void *state)
{
    struct actions *actions = state;
    for (uint32_t i = 0; i < actions->count; i++)
        history_unref(actions->leads[i].history);
    g_hash_table_unref(actions->by_key);
    g_free(actions);
}

static unsigned share(const void *state, const struct knowledge *knowledge)
{
    const struct actions *actions = state;
    if (actions->open == 0)
        return 0;
    /* It keeps ahead of the strategies that a runtime's own conflicts give a larger share. */
    return actions->plans < EAGER_PLANS ? EAGER_SHARE + 2 * share_by_conflicts(knowledge)
                                        : SHARE_LARGE;
}

static uint64_t hash_hold(const struct meeting *meeting)
{
    return hash_mix(hash_mix(0, meeting->hold.site), meeting->hold.occurrence);
}

static struct lead *choose_lead(struct actions *actions, struct knowledge *knowledge)
{
    struct lead *best = NULL;
    uint64_t least = UINT64_MAX;
    const uint32_t start = random_below(&knowledge->random, actions->count);
    for (uint32_t i = 0; i < actions->count; i++) {
        struct lead *lead = &actions->leads[(start + i) % actions->count];
        const uint64_t staleness =
            UNTRIED_STALENESS + TRY_STALENESS * lead->tries +
            PAIR_STALENESS * actions->pair_tries[lead->pair % COUNTERS] +
            HOLD_STALENESS * actions->hold_tries[hash_hold(&lead->meeting) % COUNTERS];
        if (lead->tries < MOST_TRIES && staleness * lead->doubt < least) {
            best = lead;
            least = staleness * lead->doubt;
        }
    }
    return best;
}

/* The hold outranks those of the history, so that it is not the first to end when all are held. */
static void plan(void *state, struct knowledge *knowledge, struct draft *draft)
{
    struct actions *actions = state;
    struct lead *lead = choose_lead(actions, knowledge);
    struct meeting meeting = lead->meeting;
    draft_add(draft,
              &(struct intervention){meeting.hold, lead->waits_for_all ? NOWHERE : meeting.after,
                                     ACTION_HOLD, 1});
    history_replay(lead->history, meeting.step, draft);
    draft_delay_as(draft, knowledge, &meeting, lead->waits_for_all);
    lead->waits_for_all = !lead->waits_for_all;
    actions->plans++;
    actions->pair_tries[lead->pair % COUNTERS]++;
    actions->hold_tries[hash_hold(&meeting) % COUNTERS]++;
    actions->open -= ++lead->tries == MOST_TRIES;
}

/* What the leads of one run have in common. */
struct source {
    struct actions *actions;
    struct knowledge *knowledge;
    const struct run_result *result;
    struct history *history;
    uint64_t reach; /* of the history */
    uint32_t doubt;
    struct site_set variables; /* the sites that read or write one */
    struct site_set wakeups;   /* those that signal a condition */
};

static void read_source(struct source *source)
{
    const struct run_result *result = source->result;
    source->doubt = (delays_happened(source->knowledge, result) ? DELAYED_DOUBT : 1) *
                    (DEPTH_DAMPING + g_bit_storage(result->totals.fired + 1));
    for (uint32_t i = 0; i < result->totals.visits; i++) {
        const struct visit *visit = &result->visits[i];
        if (site_is_action(visit->site) && operation_effects(visit->operation) & EFFECT_INSTRUCTION)
            site_set_add(&source->variables, visit->site);
        else if (site_is_action(visit->site) && visit->operation == OP_COND_SIGNAL)
            site_set_add(&source->wakeups, visit->site);
    }
    source->history = history_new_start(result, &source->reach);
}

/* A lead that is known already keeps its example, unless it is untried and this one is better. */
static void offer(const struct source *source, struct lead offered)
{
    struct actions *actions = source->actions;
    struct lead *lead = g_hash_table_lookup(actions->by_key, &offered.key);
    offered.doubt *= source->doubt;
    if (offered.meeting.step >= source->reach ||
        !meeting_can_be_reversed(source->knowledge, &offered.meeting) ||
        (lead ? lead->tries > 0 || lead->doubt <= offered.doubt : actions->count == MAX_LEADS))
        return;
    actions->open += !lead;
    lead = lead ? lead : &actions->leads[actions->count++];
    history_unref(lead->history);
    *lead = offered;
    lead->history = history_ref(source->history);
    /* The longest delay passes all that a shorter one would. */
    lead->waits_for_all |= lead->meeting.lapse || coin(source->knowledge);
    g_hash_table_add(actions->by_key, lead);
}

/* How many events the later thread logged from the hold to its operation. `*from` is the first's
 * site. */
static uint32_t measure_approach(const struct run_result *result, const struct meeting *meeting,
                                 site_key *from)
{
    uint32_t events = 0;
    const uint64_t end = MIN(result->totals.steps, meeting->step + FARTHEST_STEPS);
    for (uint64_t step = meeting->step; step < end; step++) {
        const struct place at = run_place(result, run_event(result, step));
        if (at.thread != meeting->until.thread)
            continue;
        *from = events++ ? *from : at.site;
        if (at.site == meeting->until.site && at.occurrence == meeting->until.occurrence)
            return events;
    }
    return MAX(events, FAR_EVENTS);
}

/* Who gets a lock first shows only in what that thread goes on to do, so it is waited for. */
static void offer_meeting(const struct source *source, const struct conflict *conflict,
                          const struct meeting *meeting, uint64_t pair)
{
    static const uint8_t doubts[] = {[GRADE_BARE] = 2,
                                     [GRADE_DATA] = 3,
                                     [GRADE_RACE] = 4,
                                     [GRADE_TIMED] = 4,
                                     [GRADE_ORDERED] = 8};
    site_key from = SITE_NONE;
    const uint32_t events = measure_approach(source->result, meeting, &from);
    const bool is_variable = site_set_has(&source->variables, conflict->later);
    /* With no lock around a wait, its wakeup is lost if it comes first. */
    const bool may_be_lost = conflict->grade == GRADE_RACE &&
                             meeting->hold.site == conflict->earlier &&
                             site_set_has(&source->wakeups, conflict->later) &&
                             !site_set_has(&source->wakeups, conflict->earlier);
    const uint32_t doubt = may_be_lost
                               ? doubts[GRADE_BARE]
                               : doubts[conflict->grade] * (is_variable ? 1U : SYNCHRONISING_DOUBT);
    offer(source, (struct lead){.key = hash_mix(hash_mix(pair, from), hash_hold(meeting)),
                                .pair = pair,
                                .meeting = *meeting,
                                .waits_for_all = !is_variable,
                                .doubt = doubt * (1 + g_bit_storage(events))});
}

/* Each of the first turns at which the earlier thread takes its second lock. */
static void offer_cycle(const struct source *source, const struct conflict *conflict, uint64_t pair)
{
    const struct run_result *result = source->result;
    const struct meeting *last = &conflict->last;
    const uint64_t time = run_event(result, last->step)->time;
    const site_key site = site_with_aspect(conflict->earlier, ASPECT_BEFORE);
    unsigned turns = 0;
    for (uint64_t step = run_first_step(result); step < result->totals.steps && turns < CYCLE_TURNS;
         step++) {
        const struct place at = run_place(result, run_event(result, step));
        if (at.site != site || at.thread != last->hold.thread)
            continue;
        struct meeting meeting = *last;
        meeting.step = run_stop_for(result, step);
        if (meeting.step > last->step)
            break;
        const struct event *stop = run_event(result, meeting.step);
        meeting.hold = run_place(result, stop);
        if (last->lapse || time - stop->time > LEAST_LAPSE_NANOSECONDS)
            meeting.lapse += time - stop->time;
        offer(source, (struct lead){.key = hash_mix(hash_mix(0, site), ++turns),
                                    .pair = pair,
                                    .meeting = meeting,
                                    .doubt = 1});
    }
}

/* A pool may give all its jobs to one thread, and then they show no conflict. If that thread is
 * held in one, another takes the next. */
static void offer_changes(struct source *source)
{
    const struct run_result *result = source->result;
    for (uint32_t i = 0; i < result->totals.visits && source->actions->count < BLIND_LEADS; i++) {
        const struct visit *visit = &result->visits[i];
        if (!site_is_action(visit->site) || site_is_passing(visit->site) || !visit->contested ||
            site_aspect(visit->site) != ASPECT_BEFORE ||
            !(operation_effects(visit->operation) & EFFECT_WRITE))
            continue;
        if (!source->history)
            read_source(source);
        const struct place place = {visit->site, result->threads[visit->thread].id, 1};
        offer(source, (struct lead){.key = visit->site,
                                    .meeting = {.hold = place, .after = NOWHERE},
                                    .doubt = BLIND_DOUBT});
    }
}

static void learn(void *state, struct knowledge *knowledge, const struct lesson *lesson)
{
    struct source source = {.actions = state, .knowledge = knowledge, .result = lesson->result};
    for (uint32_t i = 0; i < lesson->analysis->conflict_count; i++) {
        const struct conflict *conflict = &lesson->analysis->conflicts[i];
        if (conflict->later == SITE_NONE || !site_is_action(conflict->earlier) ||
            !site_is_action(conflict->later))
            continue;
        if (!source.history)
            read_source(&source);
        const uint64_t pair = hash_mix(hash_mix(0, conflict->earlier), conflict->later);
        if (conflict->closes_cycle)
            offer_cycle(&source, conflict, pair);
        offer_meeting(&source, conflict, &conflict->first, pair);
        offer_meeting(&source, conflict, &conflict->last, pair);
    }
    if (!source.history)
        offer_changes(&source);
    history_unref(source.history);
}

STRATEGY(actions) = {
    .name = "actions",
    .precedence = PRECEDENCE_AIMED,
    .create = create,
    .destroy = destroy,
    .share = share,
    .plan = plan,
    .learn = learn,
};
