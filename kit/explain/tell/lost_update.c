/* An update that another thread's write takes the place of. The log may lack accesses on a hot
 * line, so its order only chooses the two writes; the values decide what is said of them. */
#include "story.h"

static bool is_access_to(const struct finding_event *event, const struct finding_event *place)
{
    return event_is_operation(event) && operation_effects(event->operation) & EFFECT_INSTRUCTION &&
           footprints_overlap(event->footprint, place->footprint);
}

static void tell_writes(struct story *story, const struct finding_event *lost,
                        const struct finding_event *write)
{
    const char *loser = story_thread(story, lost->thread);
    const char *relation = write_gives_value(lost, write)
                               ? story_format(story, "over the value that %s wrote", loser)
                               : story_format(story, "after %s's write", loser);
    story_tell_operation(story, lost);
    story_tell_event(story, write,
                     story_format(story, "%s %s, %s.", story_thread(story, write->thread),
                                  story_operation(story, write), relation),
                     false);
}

static uint64_t first_step_in_doubt(const struct story *story)
{
    const GArray *schedule = story->finding->schedule;
    if (story->evidence->races->len)
        return g_array_index(story->evidence->races, struct race, 0).earlier.event->step;
    return schedule->len ? FINDING_ITEM(schedule, intervention, 0)->step : STEP_NONE;
}

bool explain_lost_update(struct story *story, const struct finding_event *place)
{
    const struct finding *finding = story->finding;
    const uint64_t start = first_step_in_doubt(story);
    /* For each thread, its last read that no write of its own has followed. */
    g_autoptr(GHashTable) reads = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) updaters = g_hash_table_new(NULL, NULL);
    const struct finding_event *update = NULL;
    FINDING_EACH (event, event, finding->events) {
        if (!is_access_to(event, place))
            continue;
        void *thread = GUINT_TO_POINTER(event->thread);
        const struct finding_event *read = g_hash_table_lookup(reads, thread);
        g_hash_table_insert(reads, thread, event->footprint.writes ? NULL : event);
        if (!event->footprint.writes)
            continue;
        const bool is_atomic = event->operation == OP_ATOMIC;
        if (read)
            g_hash_table_add(updaters, thread);
        if (update && update->step >= start && update->thread != event->thread && !is_atomic &&
            g_hash_table_contains(updaters, thread) && (!read || read < update)) {
            tell_writes(story, update, event);
            return true;
        }
        update = read || is_atomic ? event : NULL;
    }
    return false;
}
