/* The places that runs have reached, kept by site in bounded memory, and ways to draw from them.
 * A site that a hundred threads reach is one entry. The caller serialises all calls. */
#ifndef JOSTLE_PROFILE_H
#define JOSTLE_PROFILE_H

#include "record/analysis.h"

/* Sites are drawn within a group, so that a few calls are not lost among many instructions, nor
 * one injector's choices among another's. A value choice's group is its aspect. */
enum {
    GROUP_CALLS,
    GROUP_INSTRUCTIONS,
    FIRST_VALUE_GROUP = ASPECT_WAITER,
    GROUP_COUNT = ASPECT_INJECTOR + 32
};

/* GROUP_COUNT for a visit where no intervention would change anything. */
unsigned profile_group(const struct visit *visit);

/* `injectors` has a bit for each. */
static inline bool group_is_among(unsigned group, uint32_t injectors)
{
    const unsigned injector = group - ASPECT_INJECTOR;
    return injector < 32 && injectors >> injector & 1;
}

/* Threads that reach one site are mostly alike, so a few stand for them all. */
enum { MAX_VISITORS = 6 };

/* A thread that has reached a site. */
struct visitor {
    uint32_t thread; /* id */
    uint32_t latest; /* occurrences in the latest run that reached the site */
    uint32_t most;
};

struct known_site {
    site_key site;
    uint32_t operation;
    uint32_t alternatives;
    uint32_t draws;
    float heat; /* see profile_top_heat */
    uint32_t visitor_count;
    struct visitor visitors[MAX_VISITORS]; /* a sample of the threads */
};

struct profile;

struct profile *profile_new(void);
void profile_free(struct profile *profile);

/* Keeps the contested preemption points and the value choices. True if a thread met a value
 * choice for the first time. */
bool profile_learn(struct profile *profile, const struct run_result *result, uint64_t *random);

/* Notes which loads and stores a run's log had, and which were in conflicts. */
void profile_learn_sharing(struct profile *profile, const struct analysis *analysis);

/* The quiet set: those that have been logged, but never in a conflict. */
const struct site_set *profile_quiet(const struct profile *profile);

/* A site's heat is the number of bits in how often a thread usually reaches it. These give
 * the greatest heat of any preemption point, and the points that have at least `heat`. */
unsigned profile_top_heat(const struct profile *profile);
const struct site_set *profile_hotter(const struct profile *profile, unsigned heat);

unsigned profile_size(const struct profile *profile, unsigned group);

/* The most places that one run has had in the group. */
uint64_t profile_places(const struct profile *profile, unsigned group);

/* The most that any choice of the group has offered. */
uint32_t profile_alternatives(const struct profile *profile, unsigned group);

/* Sites stay the profile's, and hold until it next learns. NULL for one that it does not have. */
const struct known_site *profile_find(const struct profile *profile, site_key site);

/* Favours sites that have been drawn least and that run rarely. NULL if the group is empty. */
const struct known_site *profile_draw_site(struct profile *profile, unsigned group,
                                           uint64_t *random);

/* A thread, then an occurrence, with the first and the last favoured. */
struct place profile_draw_place(const struct known_site *site, uint64_t *random);

/* The place of the choice with `aspect` that comes at about the same moment as `place`. One call
 * may offer several of one kind of choice, so the occurrence is scaled by the thread's counts:
 * it made `visits` to the site of `place`. */
struct place profile_same_moment(const struct profile *profile, struct place place, uint32_t visits,
                                 unsigned aspect);

/* From 1 to `most`, with every order of magnitude as likely. */
uint32_t random_log_uniform(uint64_t *random, uint32_t most);

#endif
