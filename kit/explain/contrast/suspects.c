#include "suspects.h"

#include "finding/events.h"
#include "finding/words.h"
#include "protocol/shared.h"
#include "record/analysis.h"

/* A cost counts operations of one thread, from where it was stopped or where it failed. */
enum {
    COST_OF_ENDING = 2, /* an intervention is the surer sign */
    /* Most locks are taken only to guard the data that matters, and most descriptors are not the
     * same one. */
    COST_OF_LOCK = 8,
    COST_OF_DESCRIPTOR = 8,
    COST_OF_EARLIER_STOP = 4, /* those tend only to set the stage for the last */
    /* A script's thread pools and queues race all the time, and to no harm. */
    COST_OF_LIBRARY = 12,
    COST_OF_TWO_WRITES = 1,
    COST_OF_SYNCHRONISED = 3,
    COST_OF_SAME_ORDER = 40,
    /* The nearest run lacks the later side, as it lacks the other thread's act after a check. */
    COST_OF_NO_RIVAL = 6,
    FARTHEST = 10000,
    INTERVENTIONS_WITH_SUSPECTS = 8,
    MOST_UNREACHED = 12
};

struct suspects {
    struct finding *finding;
    struct evidence *evidence;
    uint32_t *distances; /* for each event */
    GHashTable *best;    /* from a hash of two locations to a struct suspect */
    GArray *ranked;
};

/* Going out from an event in both directions. */
static void measure_from(struct suspects *suspects, uint32_t thread, guint index, uint32_t cost)
{
    const GArray *events = suspects->finding->events;
    for (int forwards = 0; forwards < 2; forwards++) {
        uint32_t distance = cost;
        for (guint i = forwards ? index : index - 1; i < events->len && distance < FARTHEST;
             i += forwards ? 1 : G_MAXUINT) {
            const struct finding_event *event = FINDING_ITEM(events, event, i);
            if (event->thread != thread)
                continue;
            suspects->distances[i] = MIN(suspects->distances[i], distance);
            distance += event_is_operation(event);
        }
    }
}

static void measure_distances(struct suspects *suspects, const struct run_result *result)
{
    const struct finding *finding = suspects->finding;
    const guint count = finding->events->len;
    for (guint i = 0; i < count; i++)
        suspects->distances[i] = FARTHEST;
    for (uint32_t i = result->totals.fired - MIN(result->totals.fired, INTERVENTIONS_WITH_SUSPECTS);
         i < result->totals.fired; i++) {
        const struct fired *fired = &result->fired[i];
        const uint32_t cost = COST_OF_EARLIER_STOP * MIN(result->totals.fired - 1 - i, 2);
        if (site_aspect(fired->intervention.at.site) == ASPECT_HEAP)
            continue;
        measure_from(suspects, result->visits[fired->visit].thread,
                     finding_event_index(finding, fired->step), cost);
        /* A hold that ends at a place stops the thread that has just passed it. */
        const guint end = finding_event_index(finding, fired->end_step);
        if (fired->intervention.until.site != SITE_NONE && end > 0 && end < count)
            measure_from(suspects, FINDING_ITEM(finding->events, event, end - 1)->thread, end,
                         cost);
    }
    /* A script's exception may cross threads, and much may run after it. */
    const struct script_act *error = script_last_raise(suspects->evidence->script, NULL);
    if (error && finding->failure.kind == FAILURE_EXIT)
        measure_from(suspects, error->thread, finding_event_index(finding, error->step), 0);
    for (uint32_t i = 0, measured = 0;
         i < finding->threads->len && measured < INTERVENTIONS_WITH_SUSPECTS; i++) {
        const bool hangs = finding->culprit == INDEX_NONE &&
                           FINDING_ITEM(finding->threads, thread, i)->state == THREAD_BLOCKED;
        if (i == finding->culprit || hangs) {
            measure_from(suspects, i, count, COST_OF_ENDING);
            measured++;
        }
    }
}

static struct race_side side_of(const struct suspects *suspects, const struct finding_event *event)
{
    return (struct race_side){
        evidence_facts(suspects->evidence, suspects->finding, event)->happening,
        event->thread,
        event->location,
        event,
        NULL,
        false};
}

static unsigned distance_of(const struct suspects *suspects, const struct finding_event *event)
{
    return suspects->distances[event_index(suspects->finding, event)];
}

static unsigned cost_of_kind(const struct suspects *suspects, const struct finding_event *event,
                             bool other_writes, enum conflict_grade grade)
{
    const struct call_path *frame =
        callers_script_frame(suspects->evidence->callers, event->detail.path);
    const bool is_library_call =
        frame && frame->frame == FRAME_IN_SCRIPT_LIBRARY &&
        operation_effects(event->operation) & (EFFECT_ACQUIRE | EFFECT_RELEASE);
    return (is_library_call ? COST_OF_LIBRARY : 0U) +
           (operation_effects(event->operation) & EFFECT_LOCK ? COST_OF_LOCK : 0U) +
           (event->footprint.start == FOOTPRINT_OF_DESCRIPTORS ? COST_OF_DESCRIPTOR : 0U) +
           (event->footprint.writes && other_writes ? COST_OF_TWO_WRITES : 0U) +
           (grade == GRADE_ORDERED ? COST_OF_SYNCHRONISED : 0U);
}

/* Of equals, one operation's first rival after it is kept, and its last before it. */
static void keep_best(GHashTable *best, uint64_t key, const struct suspect *suspect)
{
    struct suspect *known = g_hash_table_lookup(best, (void *)key);
    if (!known)
        g_hash_table_insert(best, (void *)key, g_memdup2(suspect, sizeof *suspect));
    else if (suspect->cost < known->cost ||
             (suspect->cost == known->cost &&
              suspect->race.earlier.event > known->race.earlier.event))
        *known = *suspect;
}

static void add_pair(struct suspects *suspects, const struct finding_event *earlier,
                     const struct finding_event *later, uint64_t hold, unsigned cost)
{
    const struct suspect suspect = {
        {side_of(suspects, earlier), side_of(suspects, later), false}, hold, cost, false, false};
    keep_best(suspects->best,
              hash_mix(hash_mix(0, earlier->location), (uint64_t)later->location << 32), &suspect);
}

/* Two different descriptors matter to each other only as the ends of a pipe or a connection. */
static bool may_share_descriptor(const struct finding_event *a, const struct finding_event *b)
{
    const bool a_sends = a->operation == OP_WRITE || a->operation == OP_CONNECT;
    const bool b_sends = b->operation == OP_WRITE || b->operation == OP_CONNECT;
    return a->footprint.start != FOOTPRINT_OF_DESCRIPTORS || a->object == b->object ||
           (a_sends != b_sends && a->operation != OP_CLOSE && b->operation != OP_CLOSE);
}

static void hear_failing(void *context, const struct conflict_steps *conflict)
{
    struct suspects *suspects = context;
    const struct finding_event *earlier = finding_event_at(suspects->finding, conflict->earlier);
    const struct finding_event *later =
        earlier ? finding_event_at(suspects->finding, conflict->later) : NULL;
    if (!later || earlier->is_internal || later->is_internal ||
        !may_share_descriptor(earlier, later))
        return;
    const bool is_guess = earlier->operation == OP_MAY_READ || earlier->operation == OP_MAY_WRITE;
    if (is_guess && earlier->object != later->object)
        return;
    const unsigned first = distance_of(suspects, earlier);
    const unsigned second = distance_of(suspects, later);
    add_pair(suspects, earlier, later, conflict->hold,
             MIN(first, second) +
                 cost_of_kind(suspects, earlier, later->footprint.writes, conflict->grade));
}

/* The analysis looks for what might happen, so it has neither a use that came after a free, nor the
 * taking of a lock that never ended. */
static void add_endings(struct suspects *suspects)
{
    const struct finding *finding = suspects->finding;
    const struct finding_event *use = evidence_use_after_free(suspects->evidence, finding);
    const struct finding_event *freeing =
        use ? finding_event_at(
                  finding, evidence_facts(suspects->evidence, finding, use)->block->freed.step - 1)
            : NULL;
    if (freeing && freeing->operation == OP_FREE && freeing->thread != use->thread)
        add_pair(suspects, freeing, use, freeing->step, 0);
    for (uint32_t i = 0; i < finding->threads->len; i++) {
        const struct finding_thread *thread = FINDING_ITEM(finding->threads, thread, i);
        if (thread->state != THREAD_BLOCKED || thread->holder == INDEX_NONE ||
            thread->holder == i || thread->operation == OP_JOIN)
            continue;
        const struct finding_event *wait = finding_last_wait(finding, i);
        const struct finding_event *taking =
            finding_lock_taking(finding, thread->holder, thread->object);
        if (wait && taking && taking < wait)
            add_pair(suspects, taking, wait, taking->step, 0);
    }
}

/* Processes also race through what has no footprint, such as the table of processes. So a stopped
 * thread's last looks outside are paired with the first fork, exec or signal in its window. */
static void add_landmarks(struct suspects *suspects, uint32_t thread, guint stop)
{
    const struct finding *finding = suspects->finding;
    const struct finding_event *next = operation_from(finding, thread, stop);
    const struct finding_event *landmark = NULL;
    for (guint i = stop; !landmark && next && i < event_index(finding, next); i++)
        if (event_is_landmark(FINDING_ITEM(finding->events, event, i)))
            landmark = FINDING_ITEM(finding->events, event, i);
    const struct finding_event *look = operation_before(finding, thread, stop);
    for (unsigned cost = 0; landmark && look && cost < COST_OF_DESCRIPTOR;
         look = operation_before(finding, thread, event_index(finding, look)), cost++) {
        struct suspect suspect = {{side_of(suspects, look), side_of(suspects, landmark), false},
                                  look->step,
                                  cost,
                                  false,
                                  false};
        if (!event_looks_outside(look))
            continue;
        suspect.race.earlier.location = callers_locate_apart(
            suspects->evidence->callers, look->detail.path, next->detail.path, look->location);
        keep_best(suspects->best, hash_mix(1, look->step), &suspect);
    }
}

static void listen_to(const struct run_result *result, conflict_listener *listener, void *context)
{
    struct analyser *analyser = analyser_new();
    analyser_listen(analyser, listener, context);
    analyse(analyser, result);
    analyser_free(analyser);
}

struct suspects *suspects_new(struct finding *finding, struct evidence *evidence,
                              const struct run_result *result)
{
    struct suspects *suspects = g_new(struct suspects, 1);
    *suspects = (struct suspects){finding, evidence, g_new(uint32_t, finding->events->len + 1),
                                  g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                  g_array_new(false, false, sizeof(struct suspect))};
    measure_distances(suspects, result);
    listen_to(result, hear_failing, suspects);
    add_endings(suspects);
    for (guint i =
             finding->schedule->len - MIN(finding->schedule->len, INTERVENTIONS_WITH_SUSPECTS);
         i < finding->schedule->len; i++) {
        const struct finding_intervention *intervention =
            FINDING_ITEM(finding->schedule, intervention, i);
        add_landmarks(suspects, intervention->thread,
                      finding_event_index(finding, intervention->step));
    }
    return suspects;
}

void suspects_free(struct suspects *suspects)
{
    g_array_unref(suspects->ranked);
    g_hash_table_unref(suspects->best);
    g_free(suspects->distances);
    g_free(suspects);
}

static int likeliest_first(const void *left, const void *right)
{
    const struct suspect *a = left;
    const struct suspect *b = right;
    if (a->cost != b->cost)
        return a->cost < b->cost ? -1 : 1;
    if (a->race.earlier.event != b->race.earlier.event)
        return a->race.earlier.event > b->race.earlier.event ? -1 : 1;
    return place_compare(&a->race.later.happening.place, &b->race.later.happening.place);
}

static void rank(GHashTable *best, GArray *ranked)
{
    GHashTableIter each;
    void *suspect;
    for (g_hash_table_iter_init(&each, best); g_hash_table_iter_next(&each, NULL, &suspect);)
        g_array_append_vals(ranked, suspect, 1);
    g_array_sort(ranked, likeliest_first);
}

struct comparison {
    struct suspects *suspects;
    const struct order *failing;
    const struct run_result *nearest;
    GHashTable *best;
};

/* For now, `hold` is the step in the nearest run of the side that the failing run lacks. */
static void hear_nearest(void *context, const struct conflict_steps *conflict)
{
    const struct comparison *comparison = context;
    const struct suspects *suspects = comparison->suspects;
    const struct happening lacking = happening_at(comparison->nearest, conflict->earlier);
    if (order_find(comparison->failing, lacking).position)
        return;
    const struct arrival arrival =
        order_find(comparison->failing, happening_at(comparison->nearest, conflict->later));
    const struct finding_event *event =
        arrival.position ? finding_event_at(suspects->finding, arrival.step) : NULL;
    const uint32_t thread = finding_thread_index(suspects->finding, lacking.place.thread);
    if (!event || event->is_internal || thread == INDEX_NONE)
        return;
    const struct suspect suspect = {
        {side_of(suspects, event), {lacking, thread, INDEX_NONE, NULL, NULL, true}, false},
        conflict->earlier,
        distance_of(suspects, event) + 1 + cost_of_kind(suspects, event, true, conflict->grade),
        false,
        true};
    keep_best(comparison->best, hash_mix(lacking.place.site, event->location), &suspect);
}

/* It is on the same object as the other side, if perhaps at another address. */
static const struct finding_event *describe_unreached(const struct suspects *suspects,
                                                      const struct run_result *nearest,
                                                      const struct suspect *suspect)
{
    struct evidence *evidence = suspects->evidence;
    const struct visit *visit = &nearest->visits[run_event(nearest, suspect->hold)->visit];
    const uint32_t path =
        nearest->details
            ? nearest->details->events[suspect->hold & (nearest->log_capacity - 1)].path
            : NO_PATH;
    g_autoptr(GArray) stack = callers_foreign_stack(evidence->callers, nearest->details, path);
    const uint32_t site = locate_site(evidence->locator, visit->site);
    if (site_is_action(visit->site) && !evidence->other_callers)
        evidence->other_callers =
            callers_new(suspects->finding, evidence->locator, nearest->details);
    struct finding_event *event = g_new(struct finding_event, 1);
    *event = (struct finding_event){
        .step = STEP_NONE,
        .thread = suspect->race.later.thread,
        .location = site_is_action(visit->site)
                        ? callers_locate(evidence->other_callers, site, path, visit->operation)
                        : callers_locate_stack(evidence->callers, site, stack, visit->operation),
        .object = object_kind_of(visit->operation) == OBJECT_DESCRIPTOR
                      ? INDEX_NONE
                      : suspect->race.earlier.event->object,
        .operation = (uint16_t)(visit->operation < OPERATION_COUNT ? visit->operation : OP_NONE)};
    g_ptr_array_add(evidence->unreached, event);
    return event;
}

/* A loop that merely counts its rounds differently does come to the line again. */
static bool is_out_of_reach(const struct finding *finding, const struct race *race)
{
    const struct finding_event *later = race->later.event;
    const struct finding_frame *line = location_frame(finding, later->location);
    for (guint i = event_index(finding, race->earlier.event); i < finding->events->len; i++) {
        const struct finding_event *event = FINDING_ITEM(finding->events, event, i);
        if (event->thread == later->thread &&
            (event->location == later->location ||
             frames_share_line(location_frame(finding, event->location), line)))
            return false;
    }
    return may_share_descriptor(race->earlier.event, later);
}

void suspects_compare(struct suspects *suspects, const struct order *failing,
                      const struct run_result *nearest)
{
    /* Until here the two runs are the same, so their agreeing says nothing. */
    const uint32_t left_out = suspects->evidence->left_out;
    const uint64_t parting =
        left_out == INDEX_NONE || suspects->finding->schedule->len == 1
            ? 0
            : FINDING_ITEM(suspects->finding->schedule, intervention, left_out)->step;
    GHashTableIter each;
    void *value;
    for (g_hash_table_iter_init(&each, suspects->best);
         g_hash_table_iter_next(&each, NULL, &value);) {
        struct suspect *suspect = value;
        suspect->is_reversed =
            order_puts_first(suspects->evidence->nearest, suspect->race.later.happening,
                             suspect->race.earlier.happening);
        if (suspect->race.later.event->step >= parting &&
            order_puts_first(suspects->evidence->nearest, suspect->race.earlier.happening,
                             suspect->race.later.happening))
            suspect->cost +=
                order_find(suspects->evidence->nearest, suspect->race.later.happening).position
                    ? COST_OF_SAME_ORDER
                    : COST_OF_NO_RIVAL;
    }
    if (!order_is_whole(failing) || !nearest->details)
        return;
    g_autoptr(GHashTable) best = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GArray) unreached = g_array_new(false, false, sizeof(struct suspect));
    listen_to(nearest, hear_nearest, &(struct comparison){suspects, failing, nearest, best});
    rank(best, unreached);
    for (guint i = 0; i < MIN(unreached->len, MOST_UNREACHED); i++) {
        struct suspect *suspect = &g_array_index(unreached, struct suspect, i);
        suspect->race.later.event = describe_unreached(suspects, nearest, suspect);
        suspect->race.later.location = suspect->race.later.event->location;
        suspect->hold = suspect->race.earlier.event->step;
        if (!is_out_of_reach(suspects->finding, &suspect->race))
            continue;
        keep_best(suspects->best,
                  hash_mix(suspect->race.later.happening.place.site,
                           suspect->race.earlier.event->location),
                  suspect);
    }
}

GArray *suspects_ranked(struct suspects *suspects)
{
    if (suspects->ranked->len == 0)
        rank(suspects->best, suspects->ranked);
    return suspects->ranked;
}
