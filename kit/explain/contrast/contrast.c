#include "contrast.h"

#include "suspects.h"

/* One that changes who runs when is the nearer to a race, so it goes before a fault. Poisoning
 * freed memory only shows a failure, and so it stays. */
static uint32_t choose_left_out(const struct finding *finding)
{
    uint32_t fault = INDEX_NONE;
    for (guint i = finding->schedule->len; i-- > 0;) {
        const struct finding_intervention *intervention =
            FINDING_ITEM(finding->schedule, intervention, i);
        if (intervention->action != ACTION_VALUE)
            return i;
        if (fault == INDEX_NONE && intervention->at.aspect != ASPECT_HEAP)
            fault = i;
    }
    return fault;
}

static const struct run_result *find_nearest(struct contrast *contrast)
{
    const uint32_t left_out = choose_left_out(contrast->finding);
    if (left_out == INDEX_NONE)
        return hold_failing_thread(contrast);
    const struct run_result *result = trials_run(&contrast->trials, NULL, left_out);
    if (trial_passed(&contrast->trials, result))
        contrast->evidence->left_out = left_out;
    else if (contrast->finding->schedule->len > 1)
        result = trials_run(&contrast->trials, NULL, LEAVE_OUT_ALL);
    return result;
}

/* After any other fault, the thread does something else, and the order is beside the point. */
static bool stops_thread(const struct finding *finding, uint32_t index)
{
    if (index == INDEX_NONE)
        return false;
    const struct finding_intervention *intervention =
        FINDING_ITEM(finding->schedule, intervention, index);
    const guint next = finding_event_index(finding, intervention->step);
    return intervention->action != ACTION_VALUE ||
           (next < finding->events->len && finding_is_stall(finding, intervention->step, next));
}

void contrast_find(struct finding *finding, struct evidence *evidence,
                   const struct run_result *result, struct trials trials)
{
    struct contrast contrast = {finding, evidence, trials, order_new(result),
                                suspects_new(finding, evidence, result)};
    find_unwatched_write(&contrast);
    const struct run_result *nearest = find_nearest(&contrast);
    if (trial_passed(&contrast.trials, nearest)) {
        evidence->nearest = order_new(nearest);
        suspects_compare(contrast.suspects, contrast.failing, nearest);
    }
    flip_operations(&contrast);
    evidence->flipped = evidence->races->len > 0;
    if (evidence->races->len == 0 && stops_thread(finding, evidence->left_out))
        compare_operations(&contrast);
    suspects_free(contrast.suspects);
    order_free(contrast.failing);
}
