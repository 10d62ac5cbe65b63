#include "profile.h"

#include "plans/shortcut.h"

enum {
    /* Bounds the memory. A search seldom has the runs to try more sites than this. */
    MAX_GROUP_SIZE = 1 << 13,
    /* Sites that runs reach this often are all alike to the search. */
    MAX_HEAT = 16,
    /* A site's heat is averaged over about this many visits, so one long retry loop is forgotten.
     */
    HEAT_MEMORY = 8,
    /* A site that has never been in a conflict is drawn about this many times less often. */
    QUIET_STALENESS = 8,
    /* Added to the bits in a site's count, so that one with a million hits is drawn a fifth as
     * often as one with a single hit, and not a twentieth. */
    HEAT_DAMPING = 4,
    /* Sites compared in one draw: enough to favour the best, and too few to starve the worst. */
    RIVALS = 3,
    /* A thread that is new to a full site gets in about once in this many times, so that the others
     * stay long enough to be drawn. */
    REPLACEMENT_ODDS = 8
};

struct profile {
    GHashTable *sites; /* site_key * -> struct known_site *, which it owns */
    GPtrArray *groups[GROUP_COUNT];
    uint32_t alternatives[GROUP_COUNT];
    uint64_t places[GROUP_COUNT];
    uint64_t runs;
    unsigned top_heat;
    struct site_set hotter[MAX_HEAT + 2];
    struct site_set logged;
    struct site_set shared;
    struct site_set quiet;
};

static guint hash_site(gconstpointer site)
{
    return (guint)hash_mix(0, *(const site_key *)site);
}

struct profile *profile_new(void)
{
    struct profile *profile = g_new0(struct profile, 1);
    profile->sites = g_hash_table_new_full(hash_site, g_int64_equal, NULL, g_free);
    return profile;
}

void profile_free(struct profile *profile)
{
    for (unsigned group = 0; group < GROUP_COUNT; group++)
        g_clear_pointer(&profile->groups[group], g_ptr_array_unref);
    g_hash_table_unref(profile->sites);
    g_free(profile);
}

unsigned profile_group(const struct visit *visit)
{
    const uint32_t aspect = site_aspect(visit->site);
    if (visit->count == 0 || aspect >= GROUP_COUNT)
        return GROUP_COUNT;
    if (aspect >= FIRST_VALUE_GROUP)
        return visit->alternatives > 1 && !site_is_shortcut(visit->site) ? aspect : GROUP_COUNT;
    if (aspect == ASPECT_BLOCK || visit->contested == 0)
        return GROUP_COUNT;
    return operation_effects(visit->operation) & EFFECT_INSTRUCTION ? GROUP_INSTRUCTIONS
                                                                    : GROUP_CALLS;
}

/* In a full group the new site takes the place of a random one. */
static struct known_site *add_site(struct profile *profile, unsigned group,
                                   const struct visit *visit, uint64_t *random)
{
    if (!profile->groups[group])
        profile->groups[group] = g_ptr_array_new();
    GPtrArray *members = profile->groups[group];
    if (members->len == MAX_GROUP_SIZE)
        g_hash_table_remove(profile->sites, g_ptr_array_remove_index_fast(
                                                members, random_below(random, members->len)));
    struct known_site *site = g_new0(struct known_site, 1);
    site->site = visit->site;
    site->operation = visit->operation;
    site->heat = (float)g_bit_storage(visit->count);
    g_ptr_array_add(members, site);
    g_hash_table_add(profile->sites, site);
    return site;
}

/* True if the site had room for a thread that is new to it. */
static bool add_visitor(struct known_site *site, uint32_t thread, uint32_t count, uint64_t *random)
{
    uint32_t index = 0;
    while (index < site->visitor_count && site->visitors[index].thread != thread)
        index++;
    const bool added = index == site->visitor_count && index < MAX_VISITORS;
    if (index == site->visitor_count) {
        /* The first thread to arrive stays, as it is the one that finds things uninitialised. */
        if (index == MAX_VISITORS)
            index = 1 + random_below(random, REPLACEMENT_ODDS * MAX_VISITORS);
        else
            site->visitor_count++;
        if (index >= MAX_VISITORS)
            return false;
        site->visitors[index] = (struct visitor){.thread = thread};
    }
    site->visitors[index].latest = count;
    site->visitors[index].most = MAX(site->visitors[index].most, count);
    return added;
}

bool profile_learn(struct profile *profile, const struct run_result *result, uint64_t *random)
{
    bool more = false;
    uint64_t places[GROUP_COUNT] = {0};
    for (uint32_t i = 0; i < result->totals.visits; i++) {
        const struct visit *visit = &result->visits[i];
        const unsigned group = profile_group(visit);
        if (group == GROUP_COUNT)
            continue;
        struct known_site *site = g_hash_table_lookup(profile->sites, &visit->site);
        if (!site)
            site = add_site(profile, group, visit, random);
        site->heat += ((float)g_bit_storage(visit->count) - site->heat) / HEAT_MEMORY;
        site->alternatives = MAX(site->alternatives, visit->alternatives);
        profile->alternatives[group] = MAX(profile->alternatives[group], site->alternatives);
        const bool added =
            add_visitor(site, result->threads[visit->thread].id, visit->count, random);
        places[group] += visit->count;
        profile->places[group] = MAX(profile->places[group], places[group]);
        more |= added && group >= FIRST_VALUE_GROUP;
    }
    return more;
}

static void sort_by_heat(struct profile *profile)
{
    memset(profile->hotter, 0, sizeof profile->hotter);
    profile->top_heat = 0;
    for (unsigned group = GROUP_CALLS; group <= GROUP_INSTRUCTIONS; group++) {
        for (unsigned i = 0; i < profile_size(profile, group); i++) {
            const struct known_site *site = profile->groups[group]->pdata[i];
            const unsigned heat = MIN((unsigned)(site->heat + 0.5F), MAX_HEAT);
            profile->top_heat = MAX(profile->top_heat, heat);
            for (unsigned level = 0; level <= heat; level++)
                site_set_add(&profile->hotter[level], site->site);
        }
    }
}

void profile_learn_sharing(struct profile *profile, const struct analysis *analysis)
{
    for (size_t i = 0; i < G_N_ELEMENTS(profile->quiet.words); i++) {
        profile->shared.words[i] |= analysis->shared.words[i];
        profile->logged.words[i] |= analysis->logged.words[i];
        profile->quiet.words[i] = profile->logged.words[i] & ~profile->shared.words[i];
    }
    /* Heats settle early, so they are looked at after 1, 2, 4, 8... runs. */
    const uint64_t runs = ++profile->runs;
    if ((runs & (runs - 1)) == 0)
        sort_by_heat(profile);
}

const struct site_set *profile_quiet(const struct profile *profile)
{
    return &profile->quiet;
}

unsigned profile_top_heat(const struct profile *profile)
{
    return profile->top_heat;
}

const struct site_set *profile_hotter(const struct profile *profile, unsigned heat)
{
    return &profile->hotter[MIN(heat, MAX_HEAT + 1)];
}

unsigned profile_size(const struct profile *profile, unsigned group)
{
    return profile->groups[group] ? profile->groups[group]->len : 0;
}

uint64_t profile_places(const struct profile *profile, unsigned group)
{
    return profile->places[group];
}

uint32_t profile_alternatives(const struct profile *profile, unsigned group)
{
    return profile->alternatives[group];
}

const struct known_site *profile_find(const struct profile *profile, site_key site)
{
    return g_hash_table_lookup(profile->sites, &site);
}

static uint64_t staleness(const struct profile *profile, const struct known_site *site)
{
    const bool quiet =
        operation_is_plain(site->operation) && site_set_has(&profile->quiet, site->site);
    return (uint64_t)(site->draws + 1) * (HEAT_DAMPING + g_bit_storage(site->visitors[0].most)) *
           (quiet ? QUIET_STALENESS : 1);
}

const struct known_site *profile_draw_site(struct profile *profile, unsigned group,
                                           uint64_t *random)
{
    const unsigned size = profile_size(profile, group);
    if (size == 0)
        return NULL;
    struct known_site *best = NULL;
    for (unsigned i = 0; i < RIVALS; i++) {
        struct known_site *site = profile->groups[group]->pdata[random_below(random, size)];
        if (!best || staleness(profile, site) < staleness(profile, best))
            best = site;
    }
    best->draws++;
    return best;
}

uint32_t random_log_uniform(uint64_t *random, uint32_t most)
{
    const uint32_t low = 1U << random_below(random, g_bit_storage(most));
    return low + random_below(random, MIN(low, MAX(most, 1) - low + 1));
}

/* As likely as each other: the first, the last, near the first, near the last, and any. Bugs gather
 * where things are set up and torn down. */
static uint32_t draw_occurrence(const struct visitor *visitor, uint64_t *random)
{
    switch (random_below(random, 5)) {
    case 0:
        return 1;
    case 1:
        return visitor->latest;
    case 2:
        return random_log_uniform(random, visitor->most);
    case 3:
        return visitor->latest + 1 - random_log_uniform(random, visitor->latest);
    default:
        return 1 + random_below(random, visitor->most);
    }
}

struct place profile_draw_place(const struct known_site *site, uint64_t *random)
{
    const struct visitor *visitor = &site->visitors[random_below(random, site->visitor_count)];
    return (struct place){site->site, visitor->thread, draw_occurrence(visitor, random)};
}

/* 0 if the profile does not know. */
static uint64_t most_visits(const struct profile *profile, struct place place)
{
    const struct known_site *site = profile_find(profile, place.site);
    for (uint32_t i = 0; site && i < site->visitor_count; i++)
        if (site->visitors[i].thread == place.thread)
            return site->visitors[i].most;
    return 0;
}

struct place profile_same_moment(const struct profile *profile, struct place place, uint32_t visits,
                                 unsigned aspect)
{
    struct place other = {site_with_aspect(place.site, aspect), place.thread, place.occurrence};
    const uint64_t offers = most_visits(profile, other);
    if (offers && !site_is_action(place.site)) /* where the two are numbered alike */
        other.occurrence = (uint32_t)((place.occurrence - 1) * offers / visits + 1);
    return other;
}
