/* A search keeps only the sites armed that it has seen share memory, so the write that left a bad
 * value may be in no log. One run with every site armed can still find it. */
#include "contrast.h"
#include "finding/events.h"
#include "sites/sites.h"

enum { LAST_READS = 8 };

/* One of the failing thread's last reads that does not get what the last logged write left. Else
 * the last before a crash, if no logged write is for it. */
static const struct finding_event *unexplained_read(const struct finding *finding)
{
    const struct finding_event *unwritten = NULL;
    const struct finding_event *read =
        finding->culprit == INDEX_NONE
            ? NULL
            : operation_before(finding, finding->culprit, finding->events->len);
    for (unsigned reads = 0; read && reads < LAST_READS;
         read = operation_before(finding, read->thread, event_index(finding, read))) {
        if (read->operation != OP_LOAD || !(read->detail.flags & HAS_VALUE_BEFORE))
            continue;
        const struct finding_event *write = write_before(finding, read);
        if (write && write->detail.flags & HAS_VALUE_AFTER && !write_gives_value(write, read))
            return read;
        if (!write && reads == 0 && finding->crash != INDEX_NONE)
            unwritten = read;
        reads++;
    }
    return unwritten;
}

static bool is_focused(const struct finding *finding)
{
    FINDING_EACH (module, module, finding->modules)
        if (module->listed)
            return true;
    return false;
}

/* The step of the failing run that the other run did last before `step`. */
static uint64_t failing_step_before(const struct contrast *contrast,
                                    const struct run_result *result, uint64_t step)
{
    while (step-- > run_first_step(result)) {
        const struct arrival arrival = order_find(contrast->failing, happening_at(result, step));
        if (arrival.position)
            return arrival.step;
    }
    return 0;
}

static void take_write(struct contrast *contrast, const struct run_result *result,
                       const struct finding_event *read, uint64_t read_step)
{
    struct evidence *evidence = contrast->evidence;
    const struct event *seen = run_event(result, read_step);
    const struct finding_event there = {
        .footprint = footprint_of(OP_LOAD, seen->object, seen->extent), .detail = read->detail};
    for (uint64_t step = read_step; step-- > run_first_step(result);) {
        const struct event *event = run_event(result, step);
        const struct visit *visit = event ? &result->visits[event->visit] : NULL;
        if (!visit || site_aspect(visit->site) != ASPECT_BEFORE ||
            !(operation_effects(visit->operation) & EFFECT_INSTRUCTION))
            continue;
        struct finding_event write = {
            .step = STEP_NONE,
            .thread = finding_thread_index(contrast->finding, result->threads[visit->thread].id),
            .object = read->object,
            .operation = (uint16_t)visit->operation,
            .footprint = footprint_of(visit->operation, event->object, event->extent),
            .detail = result->details->events[step & (result->log_capacity - 1)]};
        if (!footprints_conflict(write.footprint, there.footprint))
            continue;
        if (!write_gives_value(&write, &there) || write.thread == read->thread)
            return;
        g_autoptr(GArray) stack =
            callers_foreign_stack(evidence->callers, result->details, write.detail.path);
        write.location = callers_locate_stack(
            evidence->callers, locate_site(evidence->locator, visit->site), stack, write.operation);
        evidence->unwatched =
            (struct unwatched_write){read, write, failing_step_before(contrast, result, step)};
        return;
    }
}

void find_unwatched_write(struct contrast *contrast)
{
    const struct finding_event *read =
        is_focused(contrast->finding) ? unexplained_read(contrast->finding) : NULL;
    if (!read)
        return;
    struct trials *trials = &contrast->trials;
    struct arming *focused = trials->plan.arming;
    struct arming *full = trials->plan.arming = arming_new(arming_filters(focused));
    const struct run_result *result = trials_run(trials, NULL, INDEX_NONE);
    trials->plan.arming = focused;
    g_autoptr(order_t) order =
        failure_matches(&trials->failure, result) && result->details ? order_new(result) : NULL;
    const struct arrival arrival =
        order ? order_find(order,
                           evidence_facts(contrast->evidence, contrast->finding, read)->happening)
              : (struct arrival){0};
    if (arrival.has_value && arrival.value == read->detail.before)
        take_write(contrast, result, read, arrival.step);
    arming_unref(full);
}
