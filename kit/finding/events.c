#include "events.h"

const struct finding_event *finding_event_at(const struct finding *finding, uint64_t step)
{
    const guint index = finding_event_index(finding, step);
    const struct finding_event *event =
        index < finding->events->len ? FINDING_ITEM(finding->events, event, index) : NULL;
    return event && event->step == step ? event : NULL;
}

bool event_is_operation(const struct finding_event *event)
{
    return event->aspect == ASPECT_BEFORE && !event->is_internal && event->operation != OP_NONE &&
           event->operation != OP_PAUSE && event->operation != OP_YIELD &&
           event->operation != OP_CLOCK && event->operation != OP_LINE;
}

bool event_is_landmark(const struct finding_event *event)
{
    return event_is_operation(event) &&
           (event->operation == OP_FORK || event->operation == OP_EXEC ||
            event->operation == OP_SIGNAL_SEND);
}

bool event_looks_outside(const struct finding_event *event)
{
    return event_is_operation(event) &&
           (event->operation == OP_FILE_LOOK || event->operation == OP_READ);
}

/* Of the descriptors, which the search cannot tell apart, the story takes only one at a time. */
bool events_conflict(const struct finding_event *a, const struct finding_event *b)
{
    return a->thread != b->thread && footprints_conflict(a->footprint, b->footprint) &&
           (a->footprint.start != FOOTPRINT_OF_DESCRIPTORS || a->object == b->object);
}

const struct finding_event *operation_before(const struct finding *finding, uint32_t thread,
                                             guint index)
{
    while (index-- > 0) {
        const struct finding_event *event = FINDING_ITEM(finding->events, event, index);
        if (event->thread == thread && event_is_operation(event))
            return event;
    }
    return NULL;
}

const struct finding_event *operation_from(const struct finding *finding, uint32_t thread,
                                           guint index)
{
    for (; index < finding->events->len; index++) {
        const struct finding_event *event = FINDING_ITEM(finding->events, event, index);
        if (event->thread == thread && event_is_operation(event))
            return event;
    }
    return NULL;
}

bool event_takes_lock(const struct finding_event *event)
{
    const uint32_t effects = operation_effects(event->operation);
    return event_is_operation(event) && effects & EFFECT_LOCK && effects & EFFECT_ACQUIRE;
}

const struct finding_event *event_end(const struct finding *finding,
                                      const struct finding_event *event)
{
    for (guint i = event_index(finding, event) + 1; i < finding->events->len; i++) {
        const struct finding_event *next = FINDING_ITEM(finding->events, event, i);
        if (next->thread == event->thread && next->aspect <= ASPECT_AFTER)
            return next->aspect == ASPECT_AFTER ? next : NULL;
    }
    return NULL;
}

/* A fault can also act on a real wait, but that one ends by being woken. */
bool event_is_delay(const struct finding *finding, const struct finding_event *event)
{
    bool has_fault = false;
    if (!event_is_wait(event))
        return false;
    FINDING_EACH (intervention, fault, finding->schedule)
        has_fault |= fault->step == event->step && fault->action == ACTION_VALUE &&
                     fault->at.aspect == ASPECT_INJECTOR;
    for (guint i = event_index(finding, event) + 1; has_fault && i < finding->events->len; i++) {
        const struct finding_event *next = FINDING_ITEM(finding->events, event, i);
        if (next->thread == event->thread)
            return next->aspect != ASPECT_WOKEN;
    }
    return has_fault;
}

/* The end of a failed try has no object. */
bool event_fails_to_lock(const struct finding *finding, const struct finding_event *event)
{
    const struct finding_event *end =
        event->step != STEP_NONE && event_takes_lock(event) ? event_end(finding, event) : NULL;
    return end && end->object == INDEX_NONE;
}

const struct finding_event *finding_last_wait(const struct finding *finding, uint32_t thread)
{
    const struct finding_event *last = operation_before(finding, thread, finding->events->len);
    return last && last->operation == FINDING_ITEM(finding->threads, thread, thread)->operation
               ? last
               : NULL;
}

const struct finding_event *finding_lock_taking(const struct finding *finding, uint32_t holder,
                                                uint32_t lock)
{
    const struct finding_event *wait = finding_last_wait(finding, holder);
    const struct finding_event *event = operation_before(finding, holder, finding->events->len);
    for (; event; event = operation_before(finding, holder, event_index(finding, event))) {
        if (event != wait && event->object == lock && event_takes_lock(event) &&
            !event_fails_to_lock(finding, event))
            break;
    }
    return event;
}

const struct finding_event *write_before(const struct finding *finding,
                                         const struct finding_event *read)
{
    for (guint i = event_index(finding, read); i-- > 0;) {
        const struct finding_event *event = FINDING_ITEM(finding->events, event, i);
        if (event_is_operation(event) && event->operation != OP_FREE && event->footprint.writes &&
            footprints_overlap(event->footprint, read->footprint))
            return event;
    }
    return NULL;
}

bool write_gives_value(const struct finding_event *write, const struct finding_event *read)
{
    const uint64_t offset = read->footprint.start - write->footprint.start;
    if (!(write->detail.flags & HAS_VALUE_AFTER) || !(read->detail.flags & HAS_VALUE_BEFORE) ||
        offset >= WORD_BYTES || offset + read->footprint.size > write->footprint.size)
        return false;
    return (write->detail.after >> offset * CHAR_BIT &
            UINT64_MAX >> (WORD_BYTES - read->footprint.size) * CHAR_BIT) == read->detail.before;
}
