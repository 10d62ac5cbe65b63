/* The places that runs have reached, kept by site in bounded memory, and ways to draw from them.
 * A site that a hundred threads reach is one entry. The caller serialises all calls. */
#ifndef JOSTLE_PROFILE_H
#define JOSTLE_PROFILE_H

#include "../driver/runner.h"

/* Sites are drawn within a group, so that a few calls are not lost among many instructions, nor
 * one injector's choices among another's. A value choice's group is its aspect. */
enum { GROUP_CALLS, GROUP_INSTRUCTIONS, FIRST_VALUE_GROUP = ASPECT_WAITER, GROUP_COUNT = 256 };

enum { MAX_SIGHTINGS = 6 };

struct sighting {
    uint32_t thread; /* id */
    uint32_t latest; /* occurrences in the latest run that reached the site */
    uint32_t most;
};

struct known_site {
    site_key site;
    uint32_t operation;
    uint32_t alternatives;
    uint32_t draws;
    uint32_t sighting_count;
    struct sighting sightings[MAX_SIGHTINGS]; /* a sample of the threads */
};

struct profile;

struct profile *profile_new(void);
void profile_free(struct profile *profile);

/* Keeps the contested preemption points and the value choices. Returns how many sites were new. */
unsigned profile_learn(struct profile *profile, const struct run_result *result, uint64_t *random);

unsigned profile_size(const struct profile *profile, unsigned group);

/* Sites stay the profile's, and hold until it next learns. NULL for one that it does not have. */
const struct known_site *profile_find(const struct profile *profile, site_key site);

/* Favours sites that have been drawn least and that run rarely. NULL if the group is empty. */
const struct known_site *profile_draw_site(struct profile *profile, unsigned group,
                                           uint64_t *random);

/* A thread, then an occurrence, with the first and the last favoured. */
struct place profile_draw_place(const struct known_site *site, uint64_t *random);

/* From 1 to `most`, with every order of magnitude as likely. */
uint32_t random_log_uniform(uint64_t *random, uint32_t most);

#endif
