#include "prefix.h"

static guint hash_place(gconstpointer key)
{
    const struct place *place = key;
    return (guint)hash_mix(place->site, (uint64_t)place->thread << 20);
}

static gboolean is_same_place(gconstpointer one, gconstpointer other)
{
    const struct place *left = one, *right = other;
    return left->site == right->site && left->thread == right->thread;
}

static void note_count(GHashTable *places, struct place place)
{
    struct place *known = g_hash_table_lookup(places, &place);
    if (known)
        known->occurrence = MAX(known->occurrence, place.occurrence);
    else
        g_hash_table_add(places, g_memdup2(&place, sizeof place));
}

struct prefix *prefix_new(const struct run_result *result, uint32_t open)
{
    const uint32_t count = result->totals.visits;
    struct prefix *prefix = g_new(struct prefix, 1);
    *prefix =
        (struct prefix){.arming = result->arming,
                        .steps = result->totals.steps,
                        .effort = result->totals.effort,
                        .visit_count = count,
                        .visits = g_memdup2(result->visits, count * sizeof *result->visits),
                        .places = g_hash_table_new_full(hash_place, is_same_place, g_free, NULL)};
    if (open < count) {
        struct visit *visit = &prefix->visits[open];
        visit->contested -= visit->contested > 0;
        visit->alternatives = --visit->count ? visit->alternatives : 0;
    }
    for (const struct visit *visit = prefix->visits; visit < prefix->visits + count; visit++) {
        const uint32_t thread = result->threads[visit->thread].id;
        prefix->had_choice |= visit_had_choice(visit);
        note_count(prefix->places, (struct place){visit->site, thread, visit->count});
        note_count(prefix->places, (struct place){visit->site, THREAD_ANY, visit->count});
    }
    return prefix;
}

void prefix_free(struct prefix *prefix)
{
    g_hash_table_unref(prefix->places);
    g_free(prefix->visits);
    g_free(prefix);
}

uint32_t prefix_count(const struct prefix *prefix, site_key site, uint32_t thread)
{
    const struct place *known =
        g_hash_table_lookup(prefix->places, &(struct place){site, thread, 0});
    return known ? known->occurrence : 0;
}

bool prefix_suits(const struct prefix *prefix, const struct run_plan *plan)
{
    if (!prefix->had_choice || plan->picker.kind != PICKER_NONE)
        return !prefix->had_choice;
    for (size_t i = 0; i < plan->count; i++) {
        const struct place *at = &plan->interventions[i].at;
        if (MAX(at->occurrence, 1) <= prefix_count(prefix, at->site, at->thread))
            return false;
    }
    return true;
}
