/* The pair whose order decides the failure, and the story's moments in a run that passes. */
#include "finding/schema.h"
#include "story.h"

enum { MOST_MOMENTS = 14 };

static bool is_named(const struct finding *finding, uint32_t object)
{
    return object != INDEX_NONE && FINDING_ITEM(finding->objects, object, object)->named;
}

const char *story_attempt(struct story *story, const struct finding_event *event, uint32_t object)
{
    const uint32_t effects = operation_effects(event->operation);
    const char *returning = story_return(story, event, object);
    if (returning)
        return returning;
    if (effects & EFFECT_LOCK && effects & EFFECT_ACQUIRE)
        return story_format(story, "asks for %s", story_object(story, object));
    return story_keep(story,
                      operation_words(story->finding, story_whole_line(story, event)->operation,
                                      object, VERB_PRESENT));
}

/* The second side says "it", and adds any other name that its line has for the thing. */
static const char *side_words(struct story *story, const struct race *race, bool second)
{
    const struct finding *finding = story->finding;
    const struct race_side *side = second ? &race->later : &race->earlier;
    const char *thread = story_keep(story, thread_words(finding, side->thread));
    const uint32_t first = race->earlier.event->object;
    const uint32_t other = race->later.event->object;
    const char *doing = story_attempt(story, side->event, side->event->object);
    const char *name = story_object(story, other);
    /* A wait on a condition also conflicts through its mutex, which is another thing. */
    const bool is_memory = object_kind_of(side->event->operation) == OBJECT_MEMORY &&
                           race->earlier.event->operation != OP_COND_WAIT &&
                           race->later.event->operation != OP_COND_WAIT;
    if (second && other != INDEX_NONE && (other == first || is_memory) &&
        g_str_has_suffix(doing, name)) {
        const bool renames =
            is_named(finding, other) && !g_str_equal(name, story_object(story, first));
        doing = story_format(story, "%.*sit%s", (int)(strlen(doing) - strlen(name)), doing,
                             renames ? story_format(story, ", as %s,", name) : "");
    }
    return story_format(story, "%s %s%s", thread, doing,
                        story_event_at(story, side->event, side->location));
}

static const char *left_out_words(struct story *story)
{
    const uint32_t index = story->evidence->left_out;
    if (index == INDEX_NONE)
        return story->finding->schedule->len ? "without the interventions"
                                             : "with the failing thread held back";
    const struct finding_intervention *intervention =
        FINDING_ITEM(story->finding->schedule, intervention, index);
    return story_format(story, "without %s's %s", story_thread(story, intervention->thread),
                        intervention->action != ACTION_VALUE ? "stop"
                        : intervention->at.injector
                            ? story_format(story, "%s fault", intervention->at.injector)
                            : "intervention");
}

void explain_lead(struct story *story)
{
    const struct evidence *evidence = story->evidence;
    if (evidence->races->len == 0)
        return;
    const struct race *race = &g_array_index(evidence->races, struct race, 0);
    const char *pair = story_format(story, "%s before %s", side_words(story, race, false),
                                    side_words(story, race, true));
    /* Once the other has come first, the earlier one may not happen at all. */
    const char *other_order =
        race->needs_long_hold
            ? story_format(story,
                           "When %s is held back until the others have done all that they can",
                           story_thread(story, race->earlier.thread))
        : evidence->flipped && order_find(evidence->passing, race->earlier.happening).position
            ? "With these two in the other order"
            : story_format(story, "When %s gets there first",
                           story_thread(story, race->later.thread));
    const char *text =
        evidence->flipped
            ? story_format(story, "The run fails when %s. %s, it passes.", pair, other_order)
            : story_format(story,
                           "In this run %s. They do not come in that order %s, and then it passes.",
                           pair, left_out_words(story));
    const struct finding_sentence lead = *story_tell(
        story, race->earlier.event->step, race->earlier.thread, race->earlier.location, text);
    GArray *sentences = story->finding->story;
    g_array_prepend_val(g_array_set_size(sentences, sentences->len - 1), lead);
}

/* A thread that next finds a lock taken does without what the lock guards. */
static void tell_failed_try(struct story *story, const struct finding_event *side)
{
    const struct finding *finding = story->finding;
    const struct finding_event *next =
        operation_from(finding, side->thread, event_index(finding, side) + 1);
    if (next && event_fails_to_lock(finding, next))
        story_tell_operation(story, next);
}

static void tell_side(struct story *story, const struct race_side *side)
{
    if (side->unreached) {
        story_tell(story, story->finding->steps, side->thread, side->location,
                   story_format(story, "The run ends before %s next %s.",
                                story_thread(story, side->thread),
                                story_operation(story, side->event)));
    } else {
        story_tell_operation(story, side->event);
        tell_failed_try(story, side->event);
    }
}

void explain_races(struct story *story)
{
    const GArray *races = story->evidence->races;
    for (guint i = 0; i < races->len; i++) {
        const struct race *race = &g_array_index(races, struct race, i);
        if (i == 0 || !race->later.unreached) {
            tell_side(story, &race->earlier);
            tell_side(story, &race->later);
        }
    }
    if (races->len)
        story->has_lost_update =
            explain_lost_update(story, g_array_index(races, struct race, 0).earlier.event);
}

struct moment {
    struct race_side side;
    bool decides;
    uint64_t failing; /* positions in the two runs */
    struct arrival passing;
};

static void add_moment(const struct story *story, GArray *moments, const struct order *order,
                       struct race_side side, bool decides)
{
    for (guint i = 0; i < moments->len; i++) {
        const struct race_side *known = &g_array_index(moments, struct moment, i).side;
        if (known->event && side.event
                ? story_whole_line(story, known->event) == story_whole_line(story, side.event)
                : known->act == side.act)
            return;
    }
    const struct moment moment = {side, decides,
                                  side.unreached ? UINT64_MAX
                                  : side.event   ? 2 * side.event->step + 1
                                                 : 2 * side.act->step,
                                  order_find(order, side.happening)};
    if (side.happening.place.site != SITE_NONE &&
        (moment.passing.position || order_is_whole(order)))
        g_array_append_val(moments, moment);
}

static int in_failing_order(const void *left, const void *right)
{
    const struct moment *a = left;
    const struct moment *b = right;
    if (a->failing != b->failing)
        return a->failing < b->failing ? -1 : 1;
    return (a->side.act > b->side.act) - (a->side.act < b->side.act);
}

static GArray *gather_moments(struct story *story, const struct order *order)
{
    const struct evidence *evidence = story->evidence;
    GArray *moments = g_array_new(false, false, sizeof(struct moment));
    if (evidence->races->len) {
        add_moment(story, moments, order, g_array_index(evidence->races, struct race, 0).earlier,
                   true);
        add_moment(story, moments, order, g_array_index(evidence->races, struct race, 0).later,
                   true);
    }
    for (guint i = story->finding->events->len; i-- > 0 && moments->len < MOST_MOMENTS;) {
        const struct finding_event *event = FINDING_ITEM(story->finding->events, event, i);
        if (event_is_operation(event) && g_hash_table_contains(story->told, event))
            add_moment(
                story, moments, order,
                (struct race_side){evidence_facts(evidence, story->finding, event)->happening,
                                   event->thread, event->location, event, NULL, false},
                false);
    }
    for (guint i = evidence->script->count; i-- > 0 && moments->len < MOST_MOMENTS;) {
        const struct script_act *act = &evidence->script->acts[i];
        if (g_hash_table_contains(story->told_acts, act))
            add_moment(story, moments, order,
                       (struct race_side){act->line, act->thread, script_act_location(act), NULL,
                                          act, false},
                       false);
    }
    g_array_sort(moments, in_failing_order);
    return moments;
}

static char *moment_words(struct story *story, const struct race_side *side, bool has_value,
                          uint64_t value)
{
    const struct finding_event *event = side->event;
    if (!event)
        return g_strdup(story_act(story, side->act));
    return g_strconcat(
        story_attempt(story, event, event->object), story_at(story, event->location),
        has_value && event->operation == OP_LOAD ? story_value(story, event, value) : "", NULL);
}

void explain_contrast(struct story *story)
{
    const struct evidence *evidence = story->evidence;
    const struct order *order = evidence->passing ? evidence->passing : evidence->nearest;
    if (!order)
        return;
    struct finding_contrast *contrast = &story->finding->contrast;
    g_autoptr(GArray) moments = gather_moments(story, order);
    if (moments->len < 2)
        return;
    contrast->change = g_strdup(!evidence->passing ? left_out_words(story)
                                : g_array_index(evidence->races, struct race, 0).needs_long_hold
                                    ? "with the free held back"
                                    : "with the marked pair flipped");
    const struct moment *all = (const void *)moments->data;
    for (const struct moment *moment = all; moment < all + moments->len; moment++) {
        const struct finding_event *event = moment->side.event;
        const uint32_t location = moment->side.location;
        struct finding_moment *saved = FINDING_ADD(contrast->moments, moment);
        *saved = (struct finding_moment){
            .text =
                moment_words(story, &moment->side, event && event->detail.flags & HAS_VALUE_BEFORE,
                             event ? event->detail.before : 0),
            .passing_text = moment_words(story, &moment->side, moment->passing.has_value,
                                         moment->passing.value),
            .thread = moment->side.thread,
            .location = location,
            .unreached = moment->side.unreached,
            .decides = moment->decides};
        for (const struct moment *other = all; other < all + moments->len; other++)
            saved->passing_order +=
                other->passing.position && other->passing.position <= moment->passing.position;
    }
}
