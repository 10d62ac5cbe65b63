#include "evidence.h"

struct evidence *evidence_new(struct finding *finding, const struct run_result *result)
{
    static const struct run_result nothing;
    result = result ? result : &nothing;
    struct evidence *evidence = g_new(struct evidence, 1);
    *evidence = (struct evidence){.locator = locator_new(finding),
                                  .blocks = blocks_new(result),
                                  .facts = g_array_new(false, false, sizeof(struct event_facts)),
                                  .left_out = INDEX_NONE,
                                  .races = g_array_new(false, false, sizeof(struct race)),
                                  .unreached = g_ptr_array_new_with_free_func(g_free)};
    evidence->callers = callers_new(finding, evidence->locator, result->details);
    evidence->script = script_new(result, evidence->callers);
    return evidence;
}

void evidence_free(struct evidence *evidence)
{
    g_clear_pointer(&evidence->other_callers, callers_free);
    g_ptr_array_unref(evidence->unreached);
    order_free(evidence->passing);
    order_free(evidence->nearest);
    g_array_unref(evidence->races);
    g_array_unref(evidence->facts);
    script_free(evidence->script);
    blocks_free(evidence->blocks);
    callers_free(evidence->callers);
    locator_free(evidence->locator);
    g_free(evidence);
}

const struct event_facts *evidence_facts(const struct evidence *evidence,
                                         const struct finding *finding,
                                         const struct finding_event *event)
{
    static const struct event_facts none = {.happening.place.site = SITE_NONE};
    const guint index = finding_event_index(finding, event->step);
    return index < evidence->facts->len ? &g_array_index(evidence->facts, struct event_facts, index)
                                        : &none;
}

bool evidence_concerns(const struct evidence *evidence, const struct finding_event *event)
{
    for (guint i = 0; i < evidence->races->len; i++) {
        const struct finding_event *earlier =
            g_array_index(evidence->races, struct race, i).earlier.event;
        if (earlier && footprints_overlap(earlier->footprint, event->footprint))
            return true;
    }
    return false;
}

/* It is no fault to wake a futex that is gone, or to return from a call whose object is. But a
 * thread that wakes to take a lock has yet to write to it. */
static bool uses_memory(const struct finding_event *event)
{
    const uint32_t effects = operation_effects(event->operation);
    if (event->operation == OP_FREE || event->operation == OP_FUTEX_WAKE)
        return false;
    return event->aspect == ASPECT_BEFORE ||
           (event->aspect == ASPECT_WOKEN && effects & EFFECT_LOCK && effects & EFFECT_ACQUIRE);
}

const struct finding_event *evidence_use_after_free(const struct evidence *evidence,
                                                    const struct finding *finding)
{
    for (guint i = 0; i < evidence->facts->len; i++) {
        const struct finding_event *event = FINDING_ITEM(finding->events, event, i);
        if (uses_memory(event) &&
            block_is_free(g_array_index(evidence->facts, struct event_facts, i).block, event->step))
            return event;
    }
    return NULL;
}
