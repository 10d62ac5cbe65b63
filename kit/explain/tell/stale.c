#include "stale.h"

enum {
    /* Stops that are looked at, from the last. A shrunk schedule has few. */
    MOST_STOPS = 6,
    /* The stopped thread's operations that are looked at: before the stop, for the pointer, which
     * a loop may have read before its first round; and after it, for the use. */
    POINTER_REACH = 400,
    USE_REACH = 32,
    /* Pointers that are followed from the replaced one: to a header, and from it to the data. */
    MOST_POINTERS = 8
};

static bool reads_pointer(const struct finding_event *event)
{
    return event->operation == OP_LOAD && event->footprint.size == sizeof(void *) &&
           event->detail.flags & HAS_VALUE_BEFORE;
}

/* The first write among the events from `start` to `end` that takes away what `read` got. */
static const struct finding_event *find_replacement(const struct finding *finding,
                                                    const struct finding_event *read, guint start,
                                                    guint end)
{
    for (guint i = start; i < end; i++) {
        const struct finding_event *event = FINDING_ITEM(finding->events, event, i);
        if (event->footprint.start == read->footprint.start && event_is_operation(event) &&
            event->detail.flags & HAS_VALUE_AFTER && event->detail.before == read->detail.before &&
            event->detail.after != read->detail.before)
            return event;
    }
    return NULL;
}

/* The first access after the stop, at the end of the longest chain of pointers that starts with
 * `read`. NULL if there is none before the thread reads the pointer again. */
static const struct finding_event *find_use(const struct story *story,
                                            const struct finding_event *read, guint resumed)
{
    const struct finding *finding = story->finding;
    uint64_t pointers[MOST_POINTERS] = {read->detail.before};
    size_t count = 1, deepest = 0;
    const struct finding_event *use = NULL, *event = read;
    for (unsigned after = 0;
         after < USE_REACH &&
         (event = operation_from(finding, read->thread, event_index(finding, event) + 1)) &&
         !footprints_overlap(event->footprint, read->footprint);) {
        const struct block_life *block = evidence_facts(story->evidence, finding, event)->block;
        const bool is_late = event_index(finding, event) >= resumed;
        size_t depth = block && event->operation != OP_FREE ? count : 0;
        while (depth > 0 && pointers[depth - 1] - block->made.address >= block->made.size)
            depth--;
        after += is_late;
        if (is_late && depth > deepest) {
            use = event;
            deepest = depth;
        }
        if (depth && reads_pointer(event) && count < MOST_POINTERS &&
            event->detail.before != pointers[count - 1])
            pointers[count++] = event->detail.before;
    }
    return use;
}

static void tell(struct story *story, const struct finding_event *read,
                 const struct finding_event *replacement, const struct finding_event *use)
{
    story_tell_operation(story, read);
    story_tell_event(
        story, replacement,
        story_format(story, "%s replaces %s%s.", story_thread(story, replacement->thread),
                     story_object(story, read->object), story_at(story, replacement->location)),
        true);
    story_tell_event(story, use,
                     story_format(story,
                                  "%s %s, in memory that the old pointer leads to: a stale %s.",
                                  story_thread(story, use->thread), story_operation(story, use),
                                  use->operation == OP_LOAD ? "read" : "access"),
                     true);
}

/* The thread ran last at the event before `start`, and runs next at `end`. */
static bool explain_stop(struct story *story, uint32_t thread, guint start, guint end)
{
    const struct finding *finding = story->finding;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    const struct finding_event *read = operation_before(finding, thread, start);
    for (unsigned distance = 0; read && distance < POINTER_REACH;
         distance++, read = operation_before(finding, thread, event_index(finding, read))) {
        const struct finding_event *use =
            g_hash_table_add(seen, (void *)read->footprint.start) && reads_pointer(read)
                ? find_use(story, read, end)
                : NULL;
        const struct finding_event *replacement =
            use ? find_replacement(finding, read, start, end) : NULL;
        if (replacement) {
            tell(story, read, replacement, use);
            return true;
        }
    }
    return false;
}

void explain_stale_pointer(struct story *story)
{
    const struct finding *finding = story->finding;
    if (story->evidence->has_interpreter || finding->failure.kind == FAILURE_DEADLOCK ||
        evidence_use_after_free(story->evidence, finding))
        return;
    unsigned stops = 0;
    for (guint start = finding->events->len; start-- > 1 && stops < MOST_STOPS;) {
        const struct finding_event *last = FINDING_ITEM(finding->events, event, start - 1);
        if (last[1].thread == last->thread || last->aspect == ASPECT_BLOCK ||
            last->operation == OP_YIELD || last->operation == OP_PAUSE)
            continue;
        const struct finding_event *next = operation_from(finding, last->thread, start);
        stops++;
        if (next && explain_stop(story, last->thread, start, event_index(finding, next)))
            return;
    }
}
