/* Decides which memory sites stay armed.
 *
 * A target whose runs are cheap stays fully armed. For any other, a survey runs it fully armed and
 * reads the log; then only the sites that share memory stay, with the lasting ones. Surveys come
 * back at growing intervals, to meet code that only some schedules reach. Costs are counted in
 * events and never timed, so that one seed gives one search. */
#include "binary.h"
#include "sharing.h"

#include "../protocol/thinning.h"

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
    HEARTBEAT_SPAN = 1024
};

/* What is kept of the hot private sites, so that a long computation still reaches points. */
enum heartbeat { HEARTBEAT_NONE, HEARTBEAT_SPARSE, HEARTBEAT_ALL };

struct fact {
    site_key site;
    uint64_t hits; /* the most by one thread in one run */
    bool is_logged;
    bool is_shared;
    bool is_steady; /* while hot, it has kept to few addresses */
};

struct focus {
    GMutex lock;
    struct arming *full;
    struct arming *current;
    GHashTable *facts;
    enum heartbeat heartbeat;
    bool is_surveying;
    bool has_focused;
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
        if (patch && patch->armed > patch->lasting.count)
            g_ptr_array_index(patches, binary->module) = (gpointer)patch;
    }
    return patches;
}

static const struct patch_header *patch_of(const GPtrArray *patches, uint32_t module)
{
    return module < patches->len ? g_ptr_array_index(patches, module) : NULL;
}

/* 0 unless the visit is to a memory site that could be disarmed. */
static uint64_t hits_of(const struct visit *visit, const GPtrArray *patches)
{
    const bool is_plain = (visit->operation == OP_LOAD || visit->operation == OP_STORE) &&
                          site_aspect(visit->site) == ASPECT_BEFORE;
    return is_plain && patch_of(patches, site_module(visit->site))
               ? CLAMP(visit->hits, 1, UINT32_MAX)
               : 0;
}

static uint64_t site_total(const GPtrArray *patches)
{
    uint64_t total = 0;
    for (uint32_t module = 0; module < patches->len; module++)
        total += patch_of(patches, module) ? patch_of(patches, module)->armed : 0;
    return total;
}

/* What the run's loads and stores added to its cost. */
static uint64_t cost_of_sites(const struct run_result *result, const GPtrArray *patches)
{
    uint64_t cost = 0;
    for (uint32_t i = 0; i < result->totals.visits; i++) {
        const uint64_t hits = hits_of(&result->visits[i], patches);
        cost += hits ? result->visits[i].count + hits / HITS_PER_STEP : 0;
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

static void gather_facts(struct focus *focus, const struct run_result *result,
                         const GPtrArray *patches)
{
    g_autofree struct sharing *sharing = sharing_find(result);
    for (uint32_t i = 0; i < result->totals.visits; i++) {
        const uint64_t hits = hits_of(&result->visits[i], patches);
        if (hits == 0)
            continue;
        struct fact *fact = fact_of(focus, result->visits[i].site);
        fact->hits = MAX(fact->hits, hits);
        fact->is_logged |= sharing[i].samples > 0;
        fact->is_shared |= sharing[i].is_shared;
        fact->is_steady |= hits >= HOT_HITS && sharing[i].moves < sharing[i].samples / 4;
    }
}

/* A site that fell off the start of the log stays until a shorter log has shown it. */
static bool matters(const struct fact *fact)
{
    return !fact->is_logged || (fact->is_shared && (fact->hits < HOT_HITS || fact->is_steady));
}

static gint compare_facts(gconstpointer a, gconstpointer b)
{
    const site_key left = ((const struct fact *)a)->site;
    const site_key right = ((const struct fact *)b)->site;
    return (left > right) - (left < right);
}

/* `facts` is sorted, and starts with this module's. Gives the rest. */
static GList *choose_sites(const struct focus *focus, GList *facts, uint32_t module, GArray *chosen)
{
    uint64_t next_beat = 0;
    for (; facts && site_module(((struct fact *)facts->data)->site) == module;
         facts = facts->next) {
        const struct fact *fact = facts->data;
        const uint64_t address = site_address(fact->site);
        const bool beats = fact->hits >= HOT_HITS && focus->heartbeat != HEARTBEAT_NONE &&
                           (address >= next_beat || focus->heartbeat == HEARTBEAT_ALL);
        if (beats)
            next_beat = address + HEARTBEAT_SPAN;
        if (beats || matters(fact))
            g_array_append_val(chosen, address);
    }
    return facts;
}

static struct arming *focused_arming(const struct focus *focus, const GPtrArray *patches)
{
    struct arming *arming = arming_new(arming_filters(focus->full));
    g_autoptr(GList) facts = g_list_sort(g_hash_table_get_keys(focus->facts), compare_facts);
    GList *rest = facts;
    for (uint32_t module = 0; module < patches->len; module++) {
        const struct patch_header *patch = patch_of(patches, module);
        g_autoptr(GArray) chosen = g_array_new(FALSE, FALSE, sizeof(uint64_t));
        rest = choose_sites(focus, rest, module, chosen);
        if (!patch)
            continue;
        const uint32_t *lasting = patch_entries(patch, patch->lasting);
        for (uint32_t i = 0; i < patch->lasting.count; i++) {
            const uint64_t address = lasting[i];
            g_array_append_val(chosen, address);
        }
        arming_set(arming, module, (const uint64_t *)(void *)chosen->data, chosen->len);
    }
    return arming;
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
    change_arming(focus, focused_arming(focus, patches));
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

static void learn(struct focus *focus, const struct run_result *result)
{
    g_autoptr(GPtrArray) patches = unfocused_patches();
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
        change_arming(focus, focused_arming(focus, patches));
    }
}

void focus_learn(struct focus *focus, const struct run_result *result)
{
    g_mutex_lock(&focus->lock);
    if (result->arming == focus->current)
        learn(focus, result);
    g_mutex_unlock(&focus->lock);
}
