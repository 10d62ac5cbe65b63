#include "contrast.h"
#include "finding/events.h"
#include "finding/words.h"
#include "suspects.h"

enum {
    MOST_RACES = 3,
    /* Once one pair is proven, a much unlikelier one that also passes has probably only upset the
     * schedule. */
    COST_SLACK = 12,
    /* How many other pairs a flip may take with it for each step of cost. */
    COLLATERAL_PER_COST = 2,
    /* The pair that a delay reverses is told untested only if it lies this near. */
    MOST_UNTESTED_COST = 12,
    LOCK_REACH = 400, /* operations that are searched for a lock that is still held */
    FAILING_REACH = 256,
    /* Of the threads that are held, the one that a flip holds is let go last. */
    LAST_TO_RESUME = INT32_MAX
};

/* Where the event's thread took the outermost lock that it then holds; NULL if it holds none. */
static const struct finding_event *outermost_lock(const struct finding *finding,
                                                  const struct finding_event *event)
{
    g_autoptr(GHashTable) released = g_hash_table_new(NULL, NULL);
    const struct finding_event *taking = NULL;
    for (unsigned i = 0; i < LOCK_REACH && (event = operation_before(finding, event->thread,
                                                                     event_index(finding, event)));
         i++) {
        const uint32_t effects = operation_effects(event->operation);
        if (effects & EFFECT_LOCK && effects & EFFECT_RELEASE)
            g_hash_table_add(released, GUINT_TO_POINTER(event->object));
        else if (effects & EFFECT_LOCK &&
                 !g_hash_table_remove(released, GUINT_TO_POINTER(event->object)))
            taking = event;
    }
    return taking;
}

static struct place place_of(const struct contrast *contrast, const struct finding_event *event)
{
    return evidence_facts(contrast->evidence, contrast->finding, event)->happening.place;
}

/* See run_stop_for. */
static struct place stop_for(const struct contrast *contrast, const struct finding_event *event)
{
    while (site_is_passing(place_of(contrast, event).site) &&
           event_index(contrast->finding, event) > 0 && event[-1].thread == event->thread)
        event--;
    return place_of(contrast, event);
}

static const struct run_result *hold_at(struct contrast *contrast,
                                        const struct finding_event *event, struct place until)
{
    const struct intervention hold = {stop_for(contrast, event), until, ACTION_HOLD,
                                      LAST_TO_RESUME};
    return trials_run(&contrast->trials, &hold, INDEX_NONE);
}

/* A script's thread that takes another path may never come to the line of a later delay. Its run
 * then passes for want of that, whatever the pair does. */
static bool loses_later_fault(const struct contrast *contrast, const struct race *race,
                              const struct run_result *result)
{
    const GArray *schedule = contrast->finding->schedule;
    return contrast->evidence->has_interpreter && schedule->len && !race->later.unreached &&
           race->later.event->step <
               FINDING_ITEM(schedule, intervention, schedule->len - 1)->step &&
           result->totals.fired <= schedule->len;
}

/* The run with the pair the other way round, if there is one and it passes. A thread that is held
 * with a lock in hand may keep the other from ever coming to its side. Leaves in the suspect where
 * the thread was held. */
static struct order *flip(struct contrast *contrast, struct suspect *suspect)
{
    const struct race *race = &suspect->race;
    const struct finding_event *stop = finding_event_at(contrast->finding, suspect->hold);
    for (int attempt = 0; stop && attempt < 2;
         attempt++, stop = outermost_lock(contrast->finding, stop)) {
        const struct run_result *result =
            hold_at(contrast, stop,
                    race->needs_long_hold ? (struct place){.site = SITE_NONE}
                                          : race->later.happening.place);
        if (!result)
            break;
        g_autoptr(order_t) order = order_new(result);
        if (loses_later_fault(contrast, race, result))
            break;
        if (order_puts_first(order, race->later.happening, race->earlier.happening)) {
            suspect->hold = stop->step;
            suspect->is_cleared = !trial_passed(&contrast->trials, result);
            if (!suspect->is_cleared || !race->needs_long_hold)
                return suspect->is_cleared ? NULL : g_steal_pointer(&order);
        }
    }
    return NULL;
}

/* The first use of a freed block is seldom the last, so the free may have to wait for longer. */
static struct order *flip_or_outwait(struct contrast *contrast, struct suspect *suspect)
{
    struct order *order = flip(contrast, suspect);
    if (order || !suspect->is_cleared || suspect->race.earlier.event->operation != OP_FREE ||
        suspect->race.later.event != evidence_use_after_free(contrast->evidence, contrast->finding))
        return order;
    suspect->race.needs_long_hold = true;
    return flip(contrast, suspect);
}

static unsigned count_reversed(const GArray *suspects, const struct order *order)
{
    unsigned count = 0;
    for (guint i = 0; i < suspects->len; i++) {
        const struct race *race = &g_array_index(suspects, struct suspect, i).race;
        count += order_find(order, race->earlier.happening).position && !race->later.unreached &&
                 order_puts_first(order, race->later.happening, race->earlier.happening);
    }
    return count;
}

static bool is_on_same_lines(const struct finding *finding, const struct race *a,
                             const struct race *b)
{
    return frames_share_line(location_frame(finding, a->earlier.event->location),
                             location_frame(finding, b->earlier.event->location)) &&
           frames_share_line(location_frame(finding, a->later.event->location),
                             location_frame(finding, b->later.event->location));
}

static bool is_proven(const struct contrast *contrast, const struct race *race)
{
    const GArray *races = contrast->evidence->races;
    for (guint i = 0; i < races->len; i++)
        if (is_on_same_lines(contrast->finding, &g_array_index(races, struct race, i), race))
            return true;
    return false;
}

void flip_operations(struct contrast *contrast)
{
    struct evidence *evidence = contrast->evidence;
    GArray *suspects = suspects_ranked(contrast->suspects);
    struct suspect *lead = NULL; /* the best so far, if its run had no details */
    unsigned most_cost = UINT_MAX;
    unsigned best = UINT_MAX;
    unsigned least_collateral = suspects->len;
    for (guint i = 0;
         i < suspects->len && g_array_index(suspects, struct suspect, i).cost <= most_cost &&
         evidence->races->len < MOST_RACES && trials_may_go_on(&contrast->trials);
         i++) {
        struct suspect *suspect = &g_array_index(suspects, struct suspect, i);
        /* The first is mostly the one to tell, for which the story needs the details. */
        contrast->trials.quick = i > 0;
        g_autoptr(order_t) order =
            is_proven(contrast, &suspect->race) ? NULL : flip_or_outwait(contrast, suspect);
        if (!order)
            continue;
        most_cost = MIN(most_cost, suspect->cost + COST_SLACK);
        /* The later uses that a long hold takes with it are the same bug. */
        const unsigned collateral =
            suspect->race.needs_long_hold ? 0 : count_reversed(suspects, order);
        const unsigned cost = suspect->cost + collateral / COLLATERAL_PER_COST;
        /* One that takes many more pairs with it than another does passes because of that other. */
        if (collateral > least_collateral + COLLATERAL_PER_COST && cost >= best)
            continue;
        least_collateral = MIN(least_collateral, collateral);
        g_array_insert_vals(evidence->races, cost < best ? 0 : evidence->races->len, &suspect->race,
                            1);
        if (cost < best) {
            best = cost;
            order_free(evidence->passing);
            evidence->passing = g_steal_pointer(&order);
            lead = contrast->trials.quick ? suspect : NULL;
        }
    }
    /* Once more, for the values that the passing run reads. */
    contrast->trials.quick = false;
    struct order *detailed = lead ? flip(contrast, lead) : NULL;
    if (detailed) {
        order_free(evidence->passing);
        evidence->passing = detailed;
    }
}

void compare_operations(struct contrast *contrast)
{
    const GArray *suspects = suspects_ranked(contrast->suspects);
    for (guint i = 0; i < suspects->len && contrast->evidence->races->len == 0; i++) {
        const struct suspect *suspect = &g_array_index(suspects, struct suspect, i);
        if (suspect->is_reversed && !suspect->is_cleared && suspect->cost <= MOST_UNTESTED_COST &&
            !suspect->race.later.unreached &&
            events_conflict(suspect->race.earlier.event, suspect->race.later.event))
            g_array_append_val(contrast->evidence->races, suspect->race);
    }
}

const struct run_result *hold_failing_thread(struct contrast *contrast)
{
    const struct finding *finding = contrast->finding;
    const struct finding_event *event =
        finding->culprit == INDEX_NONE
            ? NULL
            : operation_before(finding, finding->culprit, finding->events->len);
    for (unsigned distance = 1; event && distance <= FAILING_REACH; distance++) {
        const struct finding_event *previous =
            operation_before(finding, event->thread, event_index(finding, event));
        const bool is_due =
            !previous || previous->operation == OP_THREAD_CREATE || is_worth_trying(distance);
        const struct run_result *result =
            is_due ? hold_at(contrast, event, (struct place){.site = SITE_NONE}) : NULL;
        if (trial_passed(&contrast->trials, result))
            return result;
        event = previous;
    }
    return NULL;
}
