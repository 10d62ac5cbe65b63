/* A search keeps only the sites armed that it has seen share memory, so the write that left a bad
 * value may be in no log. One run with every site armed can still find it. */
#include "contrast.h"
#include "finding/events.h"
#include "sites/sites.h"

#include <signal.h>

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

/* The failing run's step for the last intervention that the other run made up to `step`, or 0. */
static uint64_t last_intervention(const struct contrast *contrast, const struct run_result *result,
                                  uint64_t step)
{
    const GArray *schedule = contrast->finding->schedule;
    for (guint i = result->totals.fired == schedule->len ? schedule->len : 0; i-- > 0;)
        if (result->fired[i].step <= step)
            return FINDING_ITEM(schedule, intervention, i)->step;
    return 0;
}

/* The step of the failing run that the other run did last before `step`. A call that is made to
 * fail need not be an event. */
static uint64_t failing_step_before(const struct contrast *contrast,
                                    const struct run_result *result, uint64_t step)
{
    const uint64_t least = last_intervention(contrast, result, step);
    while (step-- > run_first_step(result)) {
        const struct arrival arrival = order_find(contrast->failing, happening_at(result, step));
        if (arrival.position)
            return MAX(least, arrival.step);
    }
    return least;
}

/* Whether the other run's `step` is an instruction's access, which `access` then describes. */
static bool find_access(const struct contrast *contrast, const struct run_result *result,
                        uint64_t step, struct finding_event *access)
{
    const struct event *event = run_event(result, step);
    const struct visit *visit = event ? &result->visits[event->visit] : NULL;
    if (!visit || site_aspect(visit->site) != ASPECT_BEFORE ||
        !(operation_effects(visit->operation) & EFFECT_INSTRUCTION))
        return false;
    *access = (struct finding_event){
        .step = STEP_NONE,
        .thread = finding_thread_index(contrast->finding, result->threads[visit->thread].id),
        .object = INDEX_NONE,
        .operation = (uint16_t)visit->operation,
        .footprint = footprint_of(visit->operation, event->object, event->extent),
        .detail = result->details->events[step & (result->log_capacity - 1)]};
    return true;
}

static void locate_access(const struct evidence *evidence, const struct run_result *result,
                          uint64_t step, struct finding_event *access)
{
    const uint64_t site = result->visits[run_event(result, step)->visit].site;
    g_autoptr(GArray) stack =
        callers_foreign_stack(evidence->callers, result->details, access->detail.path);
    access->location = callers_locate_stack(evidence->callers, locate_site(evidence->locator, site),
                                            stack, access->operation);
}

static void take_write(struct contrast *contrast, const struct run_result *result,
                       const struct finding_event *read, uint64_t read_step)
{
    struct unwatched_write *unwatched = &contrast->evidence->unwatched;
    const struct event *seen = run_event(result, read_step);
    const struct finding_event there = {
        .footprint = footprint_of(OP_LOAD, seen->object, seen->extent), .detail = read->detail};
    for (uint64_t step = read_step; step-- > run_first_step(result);) {
        struct finding_event write;
        if (!find_access(contrast, result, step, &write) ||
            !footprints_conflict(write.footprint, there.footprint))
            continue;
        if (!write_gives_value(&write, &there) || write.thread == read->thread)
            return;
        write.object = read->object;
        locate_access(contrast->evidence, result, step, &write);
        unwatched->read = read;
        unwatched->write = write;
        unwatched->step = failing_step_before(contrast, result, step);
        return;
    }
}

/* What a lock guards is not armed at all, so the read that a crash comes of may be missing too. */
static void take_last_read(struct contrast *contrast, const struct run_result *result)
{
    struct unwatched_write *unwatched = &contrast->evidence->unwatched;
    struct finding_event *read = &unwatched->unlogged_read;
    for (uint64_t step = result->totals.steps; step-- > run_first_step(result);) {
        if (order_find(contrast->failing, happening_at(result, step)).position)
            return;
        if (!find_access(contrast, result, step, read) || read->operation != OP_LOAD)
            continue;
        if (read->thread != contrast->finding->culprit)
            return;
        locate_access(contrast->evidence, result, step, read);
        unwatched->read_step = failing_step_before(contrast, result, step);
        take_write(contrast, result, read, step);
        return;
    }
}

void find_unwatched_write(struct contrast *contrast)
{
    if (!is_focused(contrast->finding))
        return;
    const struct finding_event *read = unexplained_read(contrast->finding);
    const struct failure *failure = &contrast->trials.failure;
    const bool has_faulted = failure->kind == FAILURE_SIGNAL && failure->code == SIGSEGV;
    if (!read && !has_faulted)
        return;
    struct trials *trials = &contrast->trials;
    struct arming *focused = trials->plan.arming;
    struct arming *full = trials->plan.arming = arming_new(arming_filters(focused));
    const struct run_result *result = trials_run(trials, NULL, INDEX_NONE);
    trials->plan.arming = focused;
    const bool is_same = failure_matches(failure, result) && result->details;
    g_autoptr(order_t) order = is_same && read ? order_new(result) : NULL;
    const struct arrival arrival =
        order ? order_find(order,
                           evidence_facts(contrast->evidence, contrast->finding, read)->happening)
              : (struct arrival){0};
    if (arrival.has_value && arrival.value == read->detail.before)
        take_write(contrast, result, read, arrival.step);
    if (is_same && has_faulted && !contrast->evidence->unwatched.read)
        take_last_read(contrast, result);
    arming_unref(full);
}
