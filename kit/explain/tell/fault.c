/* What follows from a fault that stops no thread: where a callback re-enters its caller, and which
 * code runs that otherwise would not. */
#include "story.h"

/* Frames further out than this are those of the main loop. */
enum { NEAR_FRAMES = 16 };

/* Of the function that holds a location, and those inlined there, the first that is in `stack`. */
static const char *shared_function(const struct finding *finding, uint32_t location,
                                   const GArray *stack, guint first, guint count)
{
    FINDING_EACH (frame, frame, FINDING_ITEM(finding->locations, location, location)->frames)
        for (guint i = first; frame->function && i < MIN(stack->len, first + count); i++)
            FINDING_EACH (
                frame, caller,
                FINDING_ITEM(finding->locations, location, g_array_index(stack, uint32_t, i))
                    ->frames)
                if (g_strcmp0(frame->function, caller->function) == 0)
                    return frame->function;
    return NULL;
}

static uint32_t location_in(const struct finding *finding, const GArray *stack,
                            const char *function)
{
    for (guint i = 0; i < stack->len; i++) {
        const struct finding_frame *frame =
            location_frame(finding, g_array_index(stack, uint32_t, i));
        if (frame && g_strcmp0(frame->function, function) == 0)
            return g_array_index(stack, uint32_t, i);
    }
    return INDEX_NONE;
}

static void tell_operation(struct story *story, const struct finding_event *event,
                           const char *remark)
{
    story_tell_event(story, event,
                     story_format(story, "%s %s%s.", story_thread(story, event->thread),
                                  story_operation(story, event), remark),
                     true);
}

static bool changes_count(const struct finding_event *event, bool up)
{
    const struct event_detail *detail = &event->detail;
    return event_is_operation(event) && event->operation == OP_ATOMIC &&
           detail->flags == (HAS_VALUE_BEFORE | HAS_VALUE_AFTER) &&
           (up ? detail->after > detail->before : detail->after < detail->before);
}

/* Another thread raises a count of wakeups, as it also does without the fault, and so for the outer
 * call of `function`. This one brings it back to 0 inside the inner call, and later hangs. The
 * thread may run other fibers meanwhile, so only its stack shows which call it is in. */
static void tell_spent_wakeup(struct story *story, const struct finding_intervention *fault,
                              const char *function)
{
    const struct finding *finding = story->finding;
    const struct evidence *evidence = story->evidence;
    if (finding->failure.kind != FAILURE_DEADLOCK || !evidence->nearest)
        return;
    g_autoptr(GHashTable) given = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < finding->events->len; i++) {
        const struct finding_event *event = FINDING_ITEM(finding->events, event, i);
        void *address = (void *)event->footprint.start;
        const struct finding_event *giving = g_hash_table_lookup(given, address);
        if (event->thread != fault->thread && changes_count(event, true) &&
            event->detail.before == 0)
            g_hash_table_insert(given, address, (void *)event);
        if (event->thread != fault->thread || !giving || !changes_count(event, false) ||
            event->detail.after != 0 ||
            callers_depth_in(evidence->callers, event->detail.path, function) < 2 ||
            !order_find(evidence->nearest, evidence_facts(evidence, finding, giving)->happening)
                 .position)
            continue;
        tell_operation(story, giving, ", raising it from 0");
        tell_operation(
            story, event,
            story_format(
                story,
                ", back to 0, in the inner `%s`: the inner wait uses up the outer one's wakeup",
                function));
        return;
    }
}

/* Where the hook's own code makes no events, there is no telling when the callback has ended. */
static void tell_return(struct story *story, const struct finding_intervention *fault, guint start)
{
    const struct finding *finding = story->finding;
    for (guint i = start; i < finding->events->len; i++) {
        const struct finding_event *event = FINDING_ITEM(finding->events, event, i);
        if (event->thread != fault->thread || !event_is_operation(event))
            continue;
        const char *function =
            shared_function(finding, event->location, fault->stack, 1, NEAR_FRAMES);
        if (function) {
            story_tell_event(
                story, event,
                story_format(
                    story,
                    "%s came to that hook through `%s`, and is next seen in it again: it %s.",
                    story_thread(story, event->thread), function, story_operation(story, event)),
                true);
            return;
        }
    }
}

/* Until the thread is next seen in the hook's own code, it is surely still in the callback. Returns
 * the index of that event, or `start` if there is none. */
static guint tell_reentry(struct story *story, const struct finding_intervention *fault,
                          guint start)
{
    const struct finding *finding = story->finding;
    const struct finding_event *again = NULL;
    const char *function = NULL;
    const struct finding_event *found = operation_from(finding, fault->thread, start);
    for (; found && !shared_function(finding, found->location, fault->stack, 0, 1);
         found = operation_from(finding, fault->thread, event_index(finding, found) + 1)) {
        const char *caller =
            operation_effects(found->operation) & EFFECT_INSTRUCTION
                ? NULL
                : shared_function(finding, found->location, fault->stack, 1, MAX_FRAMES);
        again = caller ? found : again;
        function = caller ? caller : function;
    }
    if (!found) {
        tell_return(story, fault, start);
        return start;
    }
    if (again) {
        const uint32_t outer = location_in(finding, fault->stack, function);
        story_tell_event(story, again,
                         story_format(story,
                                      "%s is still inside `%s`%s, and now enters it again: it %s.",
                                      story_thread(story, again->thread), function,
                                      story_at(story, outer), story_operation(story, again)),
                         true);
        tell_spent_wakeup(story, fault, function);
        story->has_cause = true;
    }
    return event_index(finding, found);
}

static bool is_unusual(const struct story *story, const struct finding_intervention *fault,
                       const struct finding_event *event)
{
    const struct evidence *evidence = story->evidence;
    if (evidence->left_out == INDEX_NONE || evidence->has_interpreter ||
        !order_is_whole(evidence->nearest) ||
        fault != FINDING_ITEM(story->finding->schedule, intervention, evidence->left_out))
        return false;
    struct happening first = {evidence_facts(evidence, story->finding, event)->happening.place, 0};
    first.place.occurrence = 1;
    return !order_find(evidence->nearest, first).position;
}

void explain_fault(struct story *story, const struct finding_intervention *fault)
{
    const struct finding *finding = story->finding;
    guint start = finding_event_index(finding, fault->step);
    /* All lines of a script run in the same C frames, so those cannot show that one is re-entered.
     */
    if (fault->at.operation == OP_HOOK && fault->at.module != INDEX_NONE)
        start = tell_reentry(story, fault, start);
    for (guint i = start; i < finding->events->len; i++) {
        const struct finding_event *event = FINDING_ITEM(finding->events, event, i);
        if (is_unusual(story, fault, event) && event_is_operation(event) &&
            location_is_own(finding, event->location) && event->thread == fault->thread &&
            operation_effects(event->operation) & EFFECT_WRITE && event->operation != OP_WRITE) {
            tell_operation(story, event, ", which it never reaches without the fault");
            return;
        }
    }
}
