/* A strategy proposes plans. Each is one file in strategies/, and is declared with STRATEGY.
 * planner.c calls it with the planner's lock held, shares the runs out, and drops plans that were
 * tried or are another shard's. */
#ifndef JOSTLE_STRATEGY_H
#define JOSTLE_STRATEGY_H

#include "profile.h"
#include "record/analysis.h"
#include "search.h"

/* What all strategies share. */
struct knowledge {
    struct profile *profile;
    uint64_t random;
    uint64_t plans;       /* made so far */
    uint32_t being_swept; /* a bit for each injector whose choices the sweep has not finished */
    uint32_t opening;     /* the same, for those whose faults the first run has */
    uint32_t aimed;       /* the same, for those that do nothing where they are put at random */
    uint32_t delaying;    /* the same, for those whose values are milliseconds of delay */
    uint32_t named;       /* the same, for those that the user asked for by name */
    uint32_t conflicts;   /* the most that one run has shown */
    bool swept;           /* there was an injector to sweep, and now the sweep has finished */
};

/* A plan in the making. It starts empty. */
struct draft {
    GArray *interventions;
    struct picker_settings picker;
    uint64_t tag;   /* the strategy's own, for when it learns how the plan went */
    bool essential; /* the strategy needs this run's record: never drop it */
};

struct lesson {
    const struct run_result *result;
    const struct analysis *analysis;
    const struct draft *draft;
    bool reached_more; /* see profile_learn */
    bool own;          /* this strategy made the plan */
};

/* Shares of the search's effort: enough to keep a strategy alive, the usual, enough to have most
 * of the runs, and enough to have nearly all. Only their ratios matter. */
enum { SHARE_SMALL = 1, SHARE_EVEN = 4, SHARE_LARGE = 32, SHARE_URGENT = 1024 };

/* Most bugs are shallow, so strategies for deep ones hold back for this many plans. */
enum { SHALLOW_PLANS = 64 };

enum precedence {
    PRECEDENCE_USUAL,
    PRECEDENCE_AIMED,       /* its plans follow from what a run has shown */
    PRECEDENCE_UNDISTURBED, /* it begins with the undisturbed run */
    PRECEDENCE_OPENING,     /* it needs no earlier run */
    PRECEDENCE_SWEEP,       /* the user has asked for what it tries */
    PRECEDENCE_SAVED        /* it starts from a schedule that has failed before */
};

/* Only `name`, `share` and `plan` are needed. `state` is what `create` returned. */
struct strategy {
    const char *name;
    /* Of two that are due together, the higher goes first. That decides the opening runs. */
    enum precedence precedence;
    void *(*create)(const struct search_settings *settings);
    void (*destroy)(void *state);
    /* How much it wants to run now; with 0, `plan` is not called. */
    unsigned (*share)(const void *state, const struct knowledge *knowledge);
    void (*plan)(void *state, struct knowledge *knowledge, struct draft *draft);
    /* Called for every run, whichever strategy planned it. */
    void (*learn)(void *state, struct knowledge *knowledge, const struct lesson *lesson);
};

/* STRATEGY(mine) = {.name = "mine", ...}; is all that it takes to add one to the search. */
#define STRATEGY(id)                                                                               \
    static const struct strategy id##_strategy;                                                    \
    __attribute__((used,                                                                           \
                   section("jostle_strategies"))) static const struct strategy *const id##_entry = \
        &id##_strategy;                                                                            \
    static const struct strategy id##_strategy

/* ---- Parts of plans, from draft.c ---- */

static inline bool one_in(struct knowledge *knowledge, uint32_t odds)
{
    return random_below(&knowledge->random, odds) == 0;
}

/* For a choice between two ways where neither is known to be better. */
static inline bool coin(struct knowledge *knowledge)
{
    return one_in(knowledge, 2);
}

/* An early share for the strategies that change many orders in each run. It grows with the number
 * of conflicts, as trying them one at a time gets slower. Those that do not aim at the conflicts
 * take only a fraction of it. */
enum { BROAD_FRACTION = 32 };
unsigned share_by_conflicts(const struct knowledge *knowledge);

/* Whether one of the first `count` interventions is at `place`. */
bool draft_has(const struct draft *draft, guint count, const struct place *place);

/* These do nothing if the draft already has an intervention at that place. */
void draft_add(struct draft *draft, const struct intervention *intervention);
void draft_hold(struct draft *draft, struct place at, uint32_t rank);
void draft_value(struct draft *draft, struct place at, uint32_t value);

/* Gives the draft a picker, with a new seed. */
void draft_picker(struct draft *draft, struct knowledge *knowledge, enum picker_kind kind);

/* Makes the draft's picker pass over the sites that run more often than some number of times, which
 * is drawn at random and may be so great that it leaves none out. */
void draft_skip_busy_sites(struct draft *draft, struct knowledge *knowledge);

/* Where threads are alike, holding one only lets the next take its part. So this sometimes makes
 * the place of a hold mean every thread, and then returns true. */
bool widen_place(struct knowledge *knowledge, struct place *place);

/* Adds `count` holds at places drawn from the profile, if it has any. */
void draft_random_holds(struct draft *draft, struct knowledge *knowledge, unsigned count);

/* Whether the profile has value choices in `group` that random plans may use. */
bool group_has_faults(const struct knowledge *knowledge, unsigned group);

/* Adds faults of one group, which must have some: one, or a burst where there are many places. */
void draft_group_faults(struct draft *draft, struct knowledge *knowledge, unsigned group);

/* How likely each group is to have faults in a run. A strategy that is about order leaves most of
 * them out, so that they do not hide its work. One that is about faults has half, which makes every
 * subset as likely, and more at first, when one run should try as much as it can. */
enum { FAULTS_FEW_PERCENT = 33, FAULTS_HALF_PERCENT = 50, FAULTS_MOST_PERCENT = 75 };

/* Adds faults of each group with a chance of `percent`. */
void draft_random_faults(struct draft *draft, struct knowledge *knowledge, uint32_t percent);

/* With more sizes than this, a random draw seldom gives a large one at the right place. */
enum { MANY_SIZES = 1000 };

/* A value from 1 to `alternatives` - 1. */
uint32_t draw_value(struct knowledge *knowledge, uint32_t alternatives);

#endif
