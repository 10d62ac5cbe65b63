/* A livelock in which a thread keeps trying a lock that is never given up. */
#include "story.h"

enum {
    /* The finding has every event this near its end, so an unlock cannot have been lost. */
    WHOLE_STEPS = 100000,
    /* A loop's last tries lie among this many events. */
    LOOP_EVENTS = 2000,
    LEAST_TRIES = 3
};

/* How the lock was had, if only failed tries follow, and enough of them; else NULL. `first` gets
 * the first of those in the thread of `last`. */
static const struct finding_event *lasting_taking(const struct finding *finding,
                                                  const struct finding_event *last,
                                                  const struct finding_event **first)
{
    unsigned tries = 0;
    for (guint i = finding->events->len; i-- > 0;) {
        const struct finding_event *event = FINDING_ITEM(finding->events, event, i);
        if (event->step + WHOLE_STEPS < finding->steps)
            break;
        if (event->object != last->object || !event_is_operation(event) ||
            !(operation_effects(event->operation) & EFFECT_LOCK))
            continue;
        if (!event_takes_lock(event))
            break;
        if (event_end(finding, event) && !event_fails_to_lock(finding, event))
            return tries >= LEAST_TRIES ? event : NULL;
        *first = event->thread == last->thread ? event : *first;
        tries += event->thread == last->thread;
    }
    return NULL;
}

void explain_retries(struct story *story)
{
    const struct finding *finding = story->finding;
    const guint count = finding->failure.kind == FAILURE_LIVELOCK ? finding->events->len : 0;
    for (guint i = count; i-- > count - MIN(count, LOOP_EVENTS);) {
        const struct finding_event *last = FINDING_ITEM(finding->events, event, i), *first = last;
        if (!event_fails_to_lock(finding, last))
            continue;
        const struct finding_event *taking = lasting_taking(finding, last, &first);
        if (!taking)
            return;
        story_tell_event(story, taking,
                         story_format(story, "%s %s, and never unlocks it.",
                                      story_thread(story, taking->thread),
                                      story_operation(story, taking)),
                         true);
        explain_script_raise_between(story, taking->thread, taking->step, first->step);
        const char *holder =
            taking->thread == first->thread
                ? "it still holds itself"
                : story_format(story, "%s holds", story_thread(story, taking->thread));
        story_tell_event(
            story, first,
            story_format(story, "%s tries to lock %s%s, which %s. Every later try fails too.",
                         story_thread(story, first->thread), story_object(story, first->object),
                         story_at(story, first->location), holder),
            true);
        return;
    }
}
