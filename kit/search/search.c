/* A run that takes the shortcut of plans/shortcut.h cannot see what follows a computation, so a
 * plan that aims there would be lost on it. Such runs therefore have a planner of their own. */
#include "search.h"

#include "planner.h"
#include "plans/shortcut.h"
#include "protocol/shared.h"

struct search {
    struct search_settings settings; /* for `quick` */
    struct planner *full;
    bool *is_quick; /* for each job, of a plan whose result is still to come */
    GMutex lock;    /* guards the rest */
    struct shortcut shortcut;
    struct planner *quick; /* NULL until it is needed */
};

uint32_t search_delaying_injectors(const struct target *target)
{
    uint32_t bits = 0;
    for (guint i = 0; i < MIN(target->injectors->len, MAX_INJECTORS); i++) {
        const char *name = g_array_index(target->injectors, struct injector_use, i).name;
        bits |= (uint32_t)(g_str_equal(name, "delay") || g_str_equal(name, "stall")) << i;
    }
    return bits;
}

struct search *search_new(const struct search_settings *settings, GError **error)
{
    struct planner *full = planner_new(settings, error);
    if (!full)
        return NULL;
    struct search *search = g_new0(struct search, 1);
    search->settings = *settings;
    search->settings.seed = hash_mix(settings->seed, 2);
    search->settings.near = NULL;
    search->full = full;
    search->is_quick = g_new0(bool, MAX(settings->jobs, 1));
    g_mutex_init(&search->lock);
    return search;
}

void search_free(struct search *search)
{
    if (!search)
        return;
    planner_free(search->quick);
    planner_free(search->full);
    g_free(search->is_quick);
    g_mutex_clear(&search->lock);
    g_free(search);
}

void search_plan(struct search *search, unsigned job, struct run_plan *plan)
{
    g_mutex_lock(&search->lock);
    const site_key shortcut = shortcut_next(&search->shortcut);
    if (shortcut && !search->quick)
        search->quick = planner_new(&search->settings, NULL);
    search->is_quick[job] = shortcut != 0;
    g_mutex_unlock(&search->lock);
    planner_plan(shortcut ? search->quick : search->full, job, shortcut, plan);
}

void search_learn(struct search *search, unsigned job, const struct run_result *result)
{
    const bool was_full = !search->is_quick[job];
    search->is_quick[job] = false;
    const struct analysis *analysis =
        planner_learn(was_full ? search->full : search->quick, job, result);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&search->lock);
    if (was_full)
        shortcut_learn_full(&search->shortcut, result, analysis);
    else
        shortcut_learn_quick(&search->shortcut, result);
}

void search_summarize(struct search *search, struct search_summary *summary)
{
    planner_summarize(search->full, summary);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&search->lock);
    struct search_summary quick = {0};
    if (search->quick)
        planner_summarize(search->quick, &quick);
    summary->distinct_schedules += quick.distinct_schedules;
    summary->still_finding |= quick.still_finding;
}
