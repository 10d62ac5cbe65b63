#include "lock_holders.h"

static bool is_native(const struct thread_record *waiter)
{
    return !(waiter->object & OBJECT_IN_SCRIPT) && waiter->role != ROLE_GUEST;
}

static bool takes_lock(uint32_t operation)
{
    return operation_effects(operation) & EFFECT_LOCK &&
           operation_effects(operation) & EFFECT_ACQUIRE;
}

/* Whether the call that returns at `step` waited, and was woken by nobody. */
static bool has_timed_out(const struct run_result *result, uint32_t thread, uint64_t step)
{
    while (step-- > run_first_step(result)) {
        const struct event *event = run_event(result, step);
        const struct visit *visit = event ? &result->visits[event->visit] : NULL;
        if (visit && visit->thread == thread && site_aspect(visit->site) <= ASPECT_WOKEN)
            return site_aspect(visit->site) == ASPECT_WOKEN && event->extent == 0;
    }
    return false;
}

/* The return from the last call that took the waiter's lock and has not given it up, or NULL. */
static const struct visit *last_taking(const struct run_result *result,
                                       const struct thread_record *waiter)
{
    g_autoptr(GArray) flags = g_array_new(false, true, sizeof(bool));
    bool *released = (bool *)g_array_set_size(flags, result->totals.threads)->data;
    for (uint64_t step = result->totals.steps; step-- > run_first_step(result);) {
        const struct event *event = run_event(result, step);
        const struct visit *visit = event ? &result->visits[event->visit] : NULL;
        if (!visit || result->threads[visit->thread].process != waiter->process)
            continue;
        const bool waits = visit->operation == OP_COND_WAIT;
        if ((waits ? event->extent : event->object) != waiter->object ||
            !(waits || operation_effects(visit->operation) & EFFECT_LOCK))
            continue;
        const bool takes = takes_lock(visit->operation);
        if (site_aspect(visit->site) == ASPECT_BEFORE)
            released[visit->thread] |= !takes;
        else if (site_aspect(visit->site) == ASPECT_AFTER && !released[visit->thread] &&
                 (waits ||
                  (takes && !(is_native(waiter) && has_timed_out(result, visit->thread, step)))))
            return visit;
    }
    return NULL;
}

static uint32_t waiting_writer(const struct run_result *result, const struct thread_record *reader)
{
    for (uint32_t i = 0; i < result->totals.threads; i++) {
        const struct thread_record *writer = &result->threads[i];
        if (writer->state == THREAD_BLOCKED && writer->operation == OP_WRITE_LOCK &&
            writer->object == reader->object && writer->process == reader->process)
            return i;
    }
    return INDEX_NONE;
}

uint32_t lock_holder_for(const struct run_result *result, const struct thread_record *waiter)
{
    if (waiter->state != THREAD_BLOCKED || !takes_lock(waiter->operation) ||
        (is_native(waiter) && waiter->holder != INDEX_NONE))
        return waiter->holder;
    const struct visit *taking = last_taking(result, waiter);
    if (!taking)
        return INDEX_NONE;
    /* Readers do not keep each other out. */
    return waiter->operation == OP_READ_LOCK && taking->operation == OP_READ_LOCK
               ? waiting_writer(result, waiter)
               : taking->thread;
}
