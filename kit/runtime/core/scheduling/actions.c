/* The points of an adapter's actions, where the thread's runtime may first give up its lock. */
#include "internal.h"

#include "runtime/base/upcalls.h"
#include "runtime/core/choice.h"
#include "runtime/core/clock.h"
#include "runtime/core/injection.h"
#include "runtime/core/turn.h"

static __thread struct errand {
    void (*stop)(struct thread *self, void *context);
    void *context;
} errand;

static void run_errand(void)
{
    const struct errand own = errand;
    struct thread *self = runtime_enter();
    if (self) {
        own.stop(self, own.context);
        runtime_leave(self);
    }
}

void schedule_aside(struct thread *self, void (*stop)(struct thread *self, void *context),
                    void *context)
{
    const struct reported_action action = self->action;
    if (!action.step_aside) {
        stop(self, context);
        return;
    }
    const struct suspended_offer before = injection_suspend(self);
    const bool was_in_own_work = record_of(self)->in_own_work;
    record_of(self)->in_own_work = false;
    self->action.step_aside = NULL;
    errand = (struct errand){stop, context};
    runtime_leave(self);
    action.step_aside(run_errand);
    runtime_enter();
    self->action = action;
    record_of(self)->in_own_work = was_in_own_work;
    injection_resume(self, &before);
}

static void spin_once(struct thread *self, void *cost)
{
    schedule_give_way(self, *(const uint64_t *)cost);
}

void schedule_yield_aside(struct thread *self, uint64_t cost)
{
    schedule_aside(self, spin_once, &cost);
}

bool schedule_end_slice(struct thread *self, uint64_t nanoseconds)
{
    /* A hold so lasts for ten slices, in case the thread is polling for the held one. */
    enum { SLICE_WORK = 20000 };
    if (!world->runnable.length && !world->held.length)
        return false;
    if (world->held.length)
        scheduler->extra_work += SLICE_WORK;
    else
        clock_advance(self, nanoseconds / (1 + world->runnable.length));
    upcalls.all_spinning(self);
    schedule_go_last(self);
    return true;
}

struct action_stop {
    struct thread_record at; /* giving up the lock may pass other points */
    const struct fired *choice;
    uint32_t *fired;
};

static void stop_at_action(struct thread *self, void *context)
{
    const struct action_stop *stop = context;
    struct thread_record *record = record_of(self);
    record->site = stop->at.site;
    record->operation = stop->at.operation;
    record->object = stop->at.object;
    const uint32_t index = shared->totals.fired;
    if (stop->choice && queue_intervene(self, stop->choice))
        *stop->fired = index;
    else if (scheduler->must_switch)
        schedule_go_last(self);
}

void schedule_action(struct thread *self, const struct step *step, enum aspect aspect,
                     uint32_t *fired)
{
    struct visit *visit = points_arrive(self, step, aspect);
    if (!site_is_passing(step->site) && process_of(self)->taker != self->index + 1) {
        const bool contested = world->runnable.length + world->held.length > 0;
        visit->contested += contested && choice_is_searching();
        struct fired choice;
        const bool is_chosen = contested && choose(visit, &choice);
        /* See jostle_had_runaway. */
        if (is_chosen || (contested && scheduler->must_switch && !shared->totals.runaways))
            schedule_aside(
                self, stop_at_action,
                &(struct action_stop){*record_of(self), is_chosen ? &choice : NULL, fired});
        else if (scheduler->must_switch)
            schedule_go_last(self);
        /* After any stop, as only then may the others have gone to sleep. */
        self->action.occurrence = visit->count;
        if (aspect == ASPECT_BEFORE)
            injection_point(self, step);
        self->action.occurrence = 0;
    }
    points_depart(self, step, visit);
}
