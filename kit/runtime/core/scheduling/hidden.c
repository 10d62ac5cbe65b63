/* The points at calls, which a hidden module's calls mostly lack. */
#include "internal.h"

#include "runtime/core/injection.h"

enum {
    /* A runtime that makes this many hidden calls in a row may be polling for another thread. */
    HIDDEN_PATIENCE = 2000,
    MAX_HIDDEN_MODULES = 8
};

static struct {
    size_t count;
    uint32_t modules[MAX_HIDDEN_MODULES];
} hidden;

bool schedule_has_hidden;

bool schedule_hides(site_key site)
{
    for (size_t i = 0; i < hidden.count; i++)
        if (hidden.modules[i] == site_module(site))
            return true;
    return false;
}

void schedule_hide_module(uint32_t module)
{
    schedule_has_hidden = true;
    if (hidden.count < MAX_HIDDEN_MODULES && !schedule_hides(site_make(module, 0, 0)))
        hidden.modules[hidden.count++] = module;
}

void schedule_show_module(uint32_t module)
{
    for (size_t i = 0; i < hidden.count; i++)
        if (hidden.modules[i] == module)
            hidden.modules[i] = hidden.modules[--hidden.count];
}

/* The starts and joins of threads are still logged, as they fix the order of much else. */
static bool passes_hidden(struct thread *self, const struct step *step, enum aspect aspect)
{
    const uint32_t operation = step->operation;
    if (!schedule_hides(step->site) || !run_has_begun())
        return false;
    if (record_of(self)->duty == JOSTLE_UNSEEN)
        return true;
    if (operation == OP_THREAD_CREATE || operation == OP_JOIN) {
        points_depart(self, step, points_arrive(self, step, aspect));
        return true;
    }
    if ((operation < OP_MUTEX_LOCK || operation > OP_FUTEX_WAKE) && operation != OP_CLOCK &&
        operation != OP_DETACH)
        return false;
    if (has_duties) { /* such a runtime yields or sleeps when it polls */
        schedule_charge(self, 1);
        return true;
    }
    scheduler->hidden_calls =
        scheduler->hidden_step == shared->totals.steps ? scheduler->hidden_calls + 1 : 0;
    scheduler->hidden_step = shared->totals.steps;
    schedule_charge(self, 1);
    return scheduler->hidden_calls < HIDDEN_PATIENCE;
}

void schedule_call_point(struct thread *self, const struct step *step, enum aspect aspect)
{
    if ((hidden.count && passes_hidden(self, step, aspect)) || self->is_quiet)
        return;
    injection_point(self, step);
    schedule_point(self, step, aspect);
}
