/* Time that matters: a wait that only the clock ends, and a check that a stall makes stale. */
#include "base/duration.h"
#include "story.h"

enum { MOST_JUMPS = 2, LOOK_REACH = 40 };

static const struct finding_event *previous_of_thread(const struct finding *finding,
                                                      const struct finding_event *event)
{
    for (guint i = event_index(finding, event); i-- > 0;)
        if (FINDING_ITEM(finding->events, event, i)->thread == event->thread)
            return FINDING_ITEM(finding->events, event, i);
    return NULL;
}

static bool is_intervention_at(const struct finding *finding, uint64_t step)
{
    FINDING_EACH (intervention, intervention, finding->schedule)
        if (intervention->step == step && intervention->action == ACTION_VALUE)
            return true;
    return false;
}

/* If the clock jumped to end the target's own wait at the event with `index`, that wait's event. */
static const struct finding_event *wait_that_jumps(const struct finding *finding, guint index)
{
    const struct finding_event *event = FINDING_ITEM(finding->events, event, index);
    if (index == 0 || event->aspect != ASPECT_WOKEN || event->waker != STEP_NONE ||
        event[-1].step + 1 != event->step || event->time - event[-1].time < NOTICEABLE_NANOSECONDS)
        return NULL;
    const struct finding_event *wait = previous_of_thread(finding, event);
    return wait && event_is_wait(wait) && !is_intervention_at(finding, wait->step) ? wait : NULL;
}

static void tell_jump(struct story *story, const struct finding_event *wait,
                      const struct finding_event *end)
{
    story_tell_event(story, end,
                     story_format(story, "%s has waited %s%s, and only the clock wakes it.",
                                  story_thread(story, end->thread),
                                  story_keep(story, duration_words(end->time - wait->time)),
                                  story_at(story, wait->location)),
                     false);
}

void explain_jumps(struct story *story, guint start, guint end)
{
    const struct finding *finding = story->finding;
    for (guint i = end, told = 0; i-- > start && told < MOST_JUMPS;) {
        const struct finding_event *wait = wait_that_jumps(finding, i);
        /* An interpreter sleeps as it waits, so there a timeout is known only by what follows it.
         */
        if (wait && wait->operation != OP_SLEEP && !story->evidence->has_interpreter) {
            tell_jump(story, wait, FINDING_ITEM(finding->events, event, i));
            told++;
        }
    }
}

/* An interpreter also wakes by the clock for its own ends, and then waits again at once. */
static bool resumes_script(const struct story *story, const struct finding_event *end)
{
    const struct finding *finding = story->finding;
    const struct script *script = story->evidence->script;
    uint64_t next_wait = finding->steps;
    for (guint i = finding->events->len; i-- > event_index(finding, end);) {
        const struct finding_event *event = FINDING_ITEM(finding->events, event, i);
        next_wait = event->thread == end->thread && event_is_wait(event) &&
                            event->operation == end->operation
                        ? event->step
                        : next_wait;
    }
    for (const struct script_act *act = script->acts; act < script->acts + script->count; act++)
        if (act->thread == end->thread && act->step > end->step)
            return act->step <= next_wait && !story->has_script_cycle;
    return false;
}

/* A sleep is meant to end by the clock, and so is a wait that also did in the passing run. */
void explain_last_timeout(struct story *story)
{
    const struct finding *finding = story->finding;
    const struct evidence *evidence = story->evidence;
    /* A run that is flipped still has its delays. */
    const struct order *order =
        evidence->nearest && (!evidence->passing ||
                              order_duration(evidence->nearest) < order_duration(evidence->passing))
            ? evidence->nearest
            : evidence->passing;
    for (guint i = finding->events->len; order && i-- > 0;) {
        const struct finding_event *wait = wait_that_jumps(finding, i);
        const struct finding_event *end = FINDING_ITEM(finding->events, event, i);
        if (wait && wait->operation != OP_SLEEP && end->time > order_duration(order) &&
            end->time - wait->time > finding->time / 2) {
            if (!evidence->has_interpreter || resumes_script(story, end))
                tell_jump(story, wait, end);
            return;
        }
    }
}

void explain_stale_check(struct story *story, guint stop, const struct finding_event *act)
{
    const struct finding *finding = story->finding;
    const struct finding_event *look = operation_before(finding, act->thread, stop);
    const GArray *races = story->evidence->races;
    const struct finding_event *proven =
        races->len ? g_array_index(races, struct race, 0).earlier.event : NULL;
    if (proven && look && proven <= look && proven->thread == look->thread &&
        event_looks_outside(proven))
        look = proven;
    for (unsigned i = 0; look && !event_looks_outside(look); i++)
        look = i < LOOK_REACH ? operation_before(finding, look->thread, event_index(finding, look))
                              : NULL;
    if (!look || act->time - look->time < NOTICEABLE_NANOSECONDS)
        return;
    const uint32_t location = callers_locate_apart(story->evidence->callers, look->detail.path,
                                                   act->detail.path, look->location);
    story_absorb(story, look);
    story_tell(
        story, look->step, look->thread, location,
        story_format(
            story, "%s %s%s. This check comes too early: it is %s old when %s %s.",
            story_thread(story, look->thread),
            story_keep(story,
                       operation_words(finding, look->operation, look->object, VERB_PRESENT)),
            story_at(story, location), story_keep(story, duration_words(act->time - look->time)),
            story_thread(story, act->thread),
            story_keep(story, operation_words(finding, act->operation, INDEX_NONE, VERB_PRESENT))));
}
