/* Decides which memory sites stay armed.
 *
 * A target whose runs are cheap stays fully armed. For any other, a survey runs it fully armed and
 * reads the log; then only the sites that share memory stay, with the lasting ones. Surveys come
 * back at growing intervals, to meet code that only some schedules reach. Costs are counted in
 * events and never timed, so that one seed gives one search. */
#include "binary.h"

#include "protocol/thinning.h"
#include "record/sharing.h"

enum {
    /* Costs, as numbers of events. */
    RUN_COST = 4000,
    CHEAP_RUN = 12000,
    FORKED_SITES_PER_EVENT = 16,
    RESTART_COST = 60000,
    RESTART_COST_PER_SITE = 2,
    /* After a survey, focused runs get this many times its cost; it doubles up to the second. */
    FIRST_INTERVAL = 3,
    LAST_INTERVAL = 48,
    /* A survey of short runs takes several, since each schedule shows other sharing. */
    SURVEY_COST = 200000,
    MAX_SURVEY_RUNS = 4,
    /* A site with this many hits in one thread is hot, and bulk work if its address keeps moving.
     */
    HOT_HITS = 20000,
    /* Work that may run for seconds, after which a thread with no point loses the turn. */
    ENDLESS_HITS = 100000000,
    COLD_HITS = 64,
    FEW_SITES = 40,
    FEW_ADDRESSES = 32,  /* of 64 hashes; a loop may be polling that many queues */
    SMALL_MODULE = 1024, /* sites */
    /* Bytes of code. */
    NEIGHBOURHOOD = 48,
    HEARTBEAT_SPAN = 1024
};

/* What is kept of the hot private sites, so that a long computation still reaches points. */
enum heartbeat { HEARTBEAT_NONE, HEARTBEAT_SPARSE, HEARTBEAT_ALL };

/* From the least reason to keep a site to the most. */
enum use {
    USE_UNKNOWN, /* its events fell off the start of the log */
    USE_PRIVATE,
    USE_BULK,      /* shared, but hot and at many addresses */
    USE_WORKSPACE, /* shared, but far busier than its thread's locking, and only ever handed over */
    USE_SHARED
};

struct fact {
    site_key site;
    uint64_t hits; /* the most by one thread in one run */
    enum use use;
};

struct focus {
    GMutex lock;
    struct arming *full;
    struct arming *current;
    struct arming *focused; /* the latest that was, or NULL */
    GHashTable *facts;
    size_t workspace_sites;
    uint64_t sites_seen; /* when libc's were last chosen, plus 1 */
    enum heartbeat heartbeat;
    bool is_surveying;
    bool has_focused;
    bool has_libc;
    unsigned runs;     /* in this survey */
    uint64_t spent;    /* since the last change between surveying and not */
    uint64_t patience; /* how much to spend before the next survey */
    uint64_t interval;
    double usual_cost; /* of a fully armed run */
};

struct focus *focus_new(const char *const *filters)
{
    struct focus *focus = g_new0(struct focus, 1);
    g_mutex_init(&focus->lock);
    focus->full = arming_new(filters);
    focus->current = arming_ref(focus->full);
    focus->facts = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    focus->is_surveying = true;
    focus->interval = FIRST_INTERVAL;
    return focus;
}

void focus_free(struct focus *focus)
{
    if (!focus)
        return;
    arming_unref(focus->full);
    arming_unref(focus->current);
    arming_unref(focus->focused);
    g_hash_table_unref(focus->facts);
    g_mutex_clear(&focus->lock);
    g_free(focus);
}

struct arming *focus_arming(struct focus *focus, uint32_t *log_capacity)
{
    g_mutex_lock(&focus->lock);
    struct arming *arming = arming_ref(focus->current);
    *log_capacity = focus->is_surveying ? MAX_EVENTS : 0;
    g_mutex_unlock(&focus->lock);
    return arming;
}

static void change_arming(struct focus *focus, struct arming *arming)
{
    arming_unref(focus->current);
    focus->current = arming;
}

/* Indexed by module: its patch with every site armed, or NULL. The caller frees the array. */
static GPtrArray *unfocused_patches(void)
{
    g_autoptr(GPtrArray) binaries = binaries_list();
    GPtrArray *patches = g_ptr_array_new();
    g_ptr_array_set_size(patches, (gint)module_count() + 1);
    for (size_t i = 0; i < binaries->len; i++) {
        struct binary *binary = g_ptr_array_index(binaries, i);
        const struct patch_header *patch = binary_unfocused(binary);
        if (patch)
            g_ptr_array_index(patches, binary->module) = (gpointer)patch;
    }
    return patches;
}

static const struct patch_header *patch_of(const GPtrArray *patches, uint32_t module)
{
    return module < patches->len ? g_ptr_array_index(patches, module) : NULL;
}

/* 0 unless the visit is to a memory site. */
static uint64_t hits_of(const struct visit *visit, const GPtrArray *patches)
{
    const bool is_access = operation_effects(visit->operation) & EFFECT_INSTRUCTION &&
                           site_aspect(visit->site) == ASPECT_BEFORE;
    return is_access && patch_of(patches, site_module(visit->site))
               ? CLAMP(visit->hits, 1, UINT32_MAX)
               : 0;
}

static uint64_t site_total(const GPtrArray *patches)
{
    uint64_t total = 0;
    for (uint32_t module = 0; module < patches->len; module++)
        total += patch_of(patches, module) ? patch_of(patches, module)->sites.count : 0;
    return total;
}

/* What the run's loads and stores added to its cost. */
static uint64_t cost_of_sites(const struct run_result *result, const GPtrArray *patches)
{
    uint64_t cost = 0;
    for (uint32_t i = 0; i < result->totals.visits; i++) {
        const struct visit *visit = &result->visits[i];
        const uint64_t hits = hits_of(visit, patches);
        if (hits && (visit->operation == OP_LOAD || visit->operation == OP_STORE))
            cost += MIN(visit->count, hits) + hits / HITS_PER_STEP;
    }
    return cost;
}

static struct fact *fact_of(struct focus *focus, site_key site)
{
    struct fact *fact = g_hash_table_lookup(focus->facts, &site);
    if (!fact) {
        fact = g_new0(struct fact, 1);
        fact->site = site;
        g_hash_table_add(focus->facts, fact);
    }
    return fact;
}

/* `synchronisations` is how many calls and atomic operations the visit's thread made. */
static enum use judge(const struct sharing *sharing, uint64_t hits, uint64_t synchronisations)
{
    if (!sharing->is_shared)
        return sharing->addresses ? USE_PRIVATE : USE_UNKNOWN;
    if (hits <= COLD_HITS + synchronisations)
        return USE_SHARED;
    if (hits >= HOT_HITS && __builtin_popcountll(sharing->addresses) > FEW_ADDRESSES)
        return USE_BULK;
    return sharing->is_unguarded ? USE_SHARED : USE_WORKSPACE;
}

static void gather_facts(struct focus *focus, const struct run_result *result,
                         const GPtrArray *patches)
{
    g_autofree struct sharing *sharing = sharing_find(result);
    uint64_t *synchronisations = g_new0(uint64_t, result->totals.threads);
    for (uint32_t i = 0; i < result->totals.visits; i++) {
        const struct visit *visit = &result->visits[i];
        if (operation_effects(visit->operation) & (EFFECT_ACQUIRE | EFFECT_RELEASE))
            synchronisations[visit->thread] += MAX(visit->count, MIN(visit->hits, UINT32_MAX));
    }
    for (uint32_t i = 0; i < result->totals.visits; i++) {
        const struct visit *visit = &result->visits[i];
        const uint64_t hits = hits_of(visit, patches);
        if (hits == 0)
            continue;
        struct fact *fact = fact_of(focus, visit->site);
        const enum use use = judge(&sharing[i], hits, synchronisations[visit->thread]);
        focus->workspace_sites -= fact->use == USE_WORKSPACE;
        fact->use = MAX(fact->use, use);
        focus->workspace_sites += fact->use == USE_WORKSPACE;
        fact->hits = MAX(fact->hits, hits);
        if (hits >= ENDLESS_HITS && focus->heartbeat == HEARTBEAT_NONE)
            focus->heartbeat = HEARTBEAT_SPARSE;
    }
    g_free(synchronisations);
}

/* One run can make a race look like a hand-over, so a few such sites are kept. */
static bool matters(const struct focus *focus, const struct fact *fact)
{
    return fact->use == USE_UNKNOWN || fact->use == USE_SHARED ||
           (fact->use == USE_WORKSPACE && focus->workspace_sites <= FEW_SITES);
}

static const struct fact *find_fact(const struct focus *focus, uint32_t module, uint32_t address)
{
    const site_key site = site_make(module, ASPECT_BEFORE, address);
    return g_hash_table_lookup(focus->facts, &site);
}

/* Whether a site that matters lies close to sites[index]. */
static bool has_neighbour(const struct patch_site *sites, const GArray *mattering, size_t *next,
                          size_t index)
{
    while (*next < mattering->len &&
           g_array_index(mattering, uint32_t, *next) + NEIGHBOURHOOD < sites[index].address)
        ++*next;
    return *next < mattering->len && g_array_index(mattering, uint32_t, *next) <=
                                         sites[index].address + (uint32_t)NEIGHBOURHOOD;
}

/* A survey misses sharing that only another schedule brings about, so cold sites stay where they
 * cost little: next to shared ones, and anywhere in a small module. */
static void choose_sites(const struct focus *focus, uint32_t module,
                         const struct patch_header *patch, GArray *chosen)
{
    const struct patch_site *sites = patch_entries(patch, patch->sites);
    g_autoptr(GArray) mattering = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (size_t i = 0; i < patch->sites.count; i++) {
        const uint32_t address = sites[i].address;
        const struct fact *fact = find_fact(focus, module, address);
        if (fact && fact->use == USE_SHARED)
            g_array_append_val(mattering, address);
    }
    uint64_t next_beat = 0;
    for (size_t i = 0, next = 0; i < patch->sites.count; i++) {
        const uint64_t address = sites[i].address;
        const struct fact *fact = find_fact(focus, module, sites[i].address);
        const uint64_t hits = fact ? fact->hits : 0;
        const bool beats = hits >= HOT_HITS && focus->heartbeat != HEARTBEAT_NONE &&
                           (address >= next_beat || focus->heartbeat == HEARTBEAT_ALL);
        const bool is_spared = hits <= COLD_HITS && (patch->sites.count <= SMALL_MODULE ||
                                                     has_neighbour(sites, mattering, &next, i));
        if (beats)
            next_beat = address + HEARTBEAT_SPAN;
        if (sites[i].is_lasting || beats || is_spared || (fact && matters(focus, fact)))
            g_array_append_val(chosen, address);
    }
}

static struct arming *focused_arming(const struct focus *focus, const GPtrArray *patches)
{
    struct arming *arming = arming_new(arming_filters(focus->full));
    for (uint32_t module = 0; module < patches->len; module++) {
        if (!patch_of(patches, module))
            continue;
        g_autoptr(GArray) chosen = g_array_new(FALSE, FALSE, sizeof(uint64_t));
        choose_sites(focus, module, patch_of(patches, module), chosen);
        const uint64_t *addresses;
        size_t count;
        if (chosen->len < patch_of(patches, module)->sites.count ||
            arming_get(focus->full, module, &addresses, &count))
            arming_set(arming, module, (const uint64_t *)(void *)chosen->data, chosen->len);
    }
    return arming;
}

static bool lists_same_sites(const struct arming *one, const struct arming *other, uint32_t module)
{
    const uint64_t *ones = NULL, *others = NULL;
    size_t count = 0, other_count = 0;
    return arming_get(one, module, &ones, &count) ==
               arming_get(other, module, &others, &other_count) &&
           count == other_count && (!count || memcmp(ones, others, count * sizeof *ones) == 0);
}

/* If a survey has shown nothing new, the old arming stays, and with it any snapshot. */
static void refocus(struct focus *focus, const GPtrArray *patches)
{
    struct arming *arming = focused_arming(focus, patches);
    bool is_same = focus->focused;
    for (uint32_t module = 0; is_same && module < patches->len; module++)
        is_same = lists_same_sites(arming, focus->focused, module);
    arming_unref(is_same ? arming : focus->focused);
    focus->focused = is_same ? focus->focused : arming;
    change_arming(focus, arming_ref(focus->focused));
}

static void start_survey(struct focus *focus)
{
    change_arming(focus, arming_ref(focus->full));
    focus->is_surveying = true;
    focus->runs = 0;
    focus->spent = 0;
}

static void continue_survey(struct focus *focus, const struct run_result *result,
                            const GPtrArray *patches)
{
    gather_facts(focus, result, patches);
    const bool has_more_runs = ++focus->runs < MAX_SURVEY_RUNS;
    const bool is_whole = run_first_step(result) == 0;
    if (has_more_runs && is_whole && focus->spent < SURVEY_COST)
        return;
    refocus(focus, patches);
    if (has_more_runs && !is_whole)
        return;
    const uint64_t restarts = 2 * RESTART_COST + site_total(patches) * RESTART_COST_PER_SITE;
    focus->patience = (focus->spent + restarts) * focus->interval;
    focus->interval = MIN(focus->interval * 2, LAST_INTERVAL);
    focus->spent = 0;
    focus->is_surveying = false;
    focus->has_focused = true;
}

/* Until the first focus. One long run among short ones, such as a livelock, changes nothing. */
static bool is_worth_focusing(struct focus *focus, uint64_t cost, const GPtrArray *patches)
{
    const uint64_t forks = site_total(patches) / FORKED_SITES_PER_EVENT;
    if (focus->is_surveying)
        focus->usual_cost = (double)(cost + forks);
    else
        focus->usual_cost += ((double)MIN(cost + forks, 4 * CHEAP_RUN) - focus->usual_cost) / 16;
    return focus->usual_cost > CHEAP_RUN;
}

/* Which of libc's functions matter follows from the other modules, so it waits for a run to show
 * them. True if the arming has changed. */
static bool arm_libc(struct focus *focus, const GPtrArray *patches)
{
    if (site_total(patches) + 1 == focus->sites_seen)
        return false;
    struct arming *arming = arming_with_libc(arming_filters(focus->full));
    g_autoptr(GPtrArray) now = unfocused_patches();
    focus->sites_seen = site_total(now) + 1;
    if (!arming || (focus->has_libc && site_total(now) == site_total(patches))) {
        arming_unref(arming);
        return false;
    }
    arming_unref(focus->full);
    focus->full = arming;
    focus->has_libc = true;
    start_survey(focus);
    return true;
}

static void learn(struct focus *focus, const struct run_result *result)
{
    g_autoptr(GPtrArray) patches = unfocused_patches();
    if (arm_libc(focus, patches))
        return;
    const uint64_t cost = cost_of_sites(result, patches);
    focus->spent += RUN_COST + result->totals.effort;
    if (!focus->has_focused && focus->runs == 0 && !is_worth_focusing(focus, cost, patches)) {
        focus->is_surveying = false;
    } else if (focus->is_surveying) {
        if (result->log_capacity == MAX_EVENTS)
            continue_survey(focus, result, patches);
    } else if (!focus->has_focused || focus->spent > focus->patience) {
        start_survey(focus);
    } else if (result->totals.runaways > 0 && focus->heartbeat != HEARTBEAT_ALL) {
        focus->heartbeat++;
        refocus(focus, patches);
    }
}

void focus_learn(struct focus *focus, const struct run_result *result)
{
    g_mutex_lock(&focus->lock);
    if (result->arming == focus->current)
        learn(focus, result);
    g_mutex_unlock(&focus->lock);
}
