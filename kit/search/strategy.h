/* A strategy proposes plans. Each is one file, listed in search.c, which calls it with the
 * search's lock held, shares the runs out, and drops plans that were tried or are another shard's.
 */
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
};

/* A plan in the making. It starts empty. */
struct draft {
    GArray *interventions;
    struct picker_settings picker;
    uint32_t quiet_version; /* of the picker's quiet set */
    bool essential;         /* the strategy needs this run's record: never drop it */
};

struct lesson {
    const struct run_result *result;
    const struct analysis *analysis;
    const struct draft *draft;
    bool reached_more; /* see profile_learn */
    bool own;          /* this strategy made the plan */
};

/* Shares of the search's effort. */
enum { SHARE_SMALL = 1, SHARE_EVEN = 4, SHARE_LARGE = 32, SHARE_URGENT = 256 };

/* Most bugs are shallow, so strategies for deep ones hold back for this many plans. */
enum { SHALLOW_PLANS = 64 };

/* Only `name`, `share` and `plan` are needed. `state` is what `create` returned. */
struct strategy {
    const char *name;
    void *(*create)(const struct search_settings *settings);
    void (*destroy)(void *state);
    /* How much it wants to run now; with 0, `plan` is not called. */
    unsigned (*share)(const void *state, const struct knowledge *knowledge);
    void (*plan)(void *state, struct knowledge *knowledge, struct draft *draft);
    /* Called for every run, whichever strategy planned it. */
    void (*learn)(void *state, struct knowledge *knowledge, const struct lesson *lesson);
};

extern const struct strategy branch_strategy;
extern const struct strategy reverse_strategy;
extern const struct strategy faults_strategy;
extern const struct strategy holds_strategy;
extern const struct strategy longest_strategy;
extern const struct strategy near_strategy;
extern const struct strategy sample_strategy;
extern const struct strategy shallow_strategy;
extern const struct strategy stagger_strategy;
extern const struct strategy sweep_strategy;

/* ---- Parts of plans, from draft.c ---- */

static inline bool one_in(struct knowledge *knowledge, uint32_t odds)
{
    return random_below(&knowledge->random, odds) == 0;
}

/* Whether one of the first `count` interventions is at `place`. */
bool draft_has(const struct draft *draft, guint count, const struct place *place);

/* These do nothing if the draft already has an intervention at that place. */
void draft_add(struct draft *draft, const struct intervention *intervention);
void draft_hold(struct draft *draft, struct place at, uint32_t rank);
void draft_value(struct draft *draft, struct place at, uint32_t value);

/* Gives the draft a picker, with a new route. */
void draft_picker(struct draft *draft, struct knowledge *knowledge, enum picker_kind kind);

/* Where threads are alike, holding one only lets the next take its part. So this sometimes makes
 * the place of a hold mean every thread, and then returns true. */
bool widen_place(struct knowledge *knowledge, struct place *place);

/* Adds `count` holds at places drawn from the profile, if it has any. */
void draft_random_holds(struct draft *draft, struct knowledge *knowledge, unsigned count);

/* Whether the profile has value choices in `group` that random plans may use. */
bool group_has_faults(const struct knowledge *knowledge, unsigned group);

/* Adds faults of one group, which must have some: one, or a burst where there are many places. */
void draft_group_faults(struct draft *draft, struct knowledge *knowledge, unsigned group);

/* Does that for each group with a chance of `percent`. */
void draft_random_faults(struct draft *draft, struct knowledge *knowledge, uint32_t percent);

/* Up to this many values are kinds of fault; more are sizes. */
enum { FEW_VALUES = 8 };

/* A value from 1 to `alternatives` - 1. */
uint32_t draw_value(struct knowledge *knowledge, uint32_t alternatives);

#endif
