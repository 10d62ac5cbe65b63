/* The queue of threads that can run, and passing the turn along it. */
#include "internal.h"

#include "runtime/base/upcalls.h"
#include "runtime/core/access.h"
#include "runtime/core/choice.h"
#include "runtime/core/guests.h"
#include "runtime/core/turn.h"
#include "runtime/pickers/picker.h"

enum { PICK_STEPS = 50 }; /* what passing the turn counts as, in work_done */

RUN_STATE(struct scheduler, scheduler);

uint64_t work_done(void)
{
    return shared->totals.steps + scheduler->extra_work;
}

THREAD_STATE(bool, is_stalled);

/* A stall is over when its time is, and not when its thread next runs: the clock is hurried for it,
 * and would go on racing meanwhile. */
static void end_stall(const struct thread *thread)
{
    scheduler->stalled -= *is_stalled(thread);
    *is_stalled(thread) = false;
}

void schedule_stall_begins(void)
{
    scheduler->stalled += !*is_stalled(this_thread);
    *is_stalled(this_thread) = true;
    scheduler->stall_work = work_done();
}

void schedule_stall_ends(void)
{
    end_stall(this_thread);
}

bool schedule_any_stalled(void)
{
    return scheduler->stalled > 0;
}

static void enqueue(struct thread *thread)
{
    if (scheduler->stalled)
        end_stall(thread);
    thread_move(thread, THREAD_RUNNABLE, &world->runnable);
    if (shared->plan.picker.kind != PICKER_NONE)
        picker_enqueued(&shared->plan.picker, thread->index);
}

void schedule_ready(struct thread *thread)
{
    if (thread->role != ROLE_CARRIER || !guests_keep_back(thread))
        enqueue(thread);
}

void queue_put_first(struct thread *thread)
{
    enqueue(thread);
    list_remove(&world->runnable, LINK_QUEUE, thread);
    list_insert(&world->runnable, LINK_QUEUE, thread, list_entry(world->runnable.first));
}

void schedule_admit_unscheduled(void)
{
    LIST_FOR_EACH (thread, &world->unscheduled, LINK_QUEUE)
        if (turn_take_request(thread))
            schedule_ready(thread);
}

static void await_runnable(struct thread *self)
{
    world->is_idle = true;
    upcalls.all_waiting(self);
    world->is_idle = false;
}

struct thread *schedule_pick(struct thread *self)
{
    scheduler->extra_work += PICK_STEPS;
    holds_release_overdue();
    for (;;) {
        schedule_admit_unscheduled();
        if (world->has_carriers)
            guests_arrange(self);
        struct thread *next = list_entry(world->runnable.first);
        if (!next) {
            if (world->held.length)
                holds_release_least();
            else
                await_runnable(self);
            continue;
        }
        const struct process *process = process_of(next);
        if (process->stopped) {
            thread_move(next, THREAD_RUNNABLE, &world->suspended);
            continue;
        }
        if (process->taker)
            next = list_entry(process->taker);
        thread_move(next, THREAD_RUNNABLE, NULL);
        scheduler->busy_picks += !record_of(next)->spinning;
        scheduler->must_switch = false;
        scheduler->quantum = 0;
        return next->role == ROLE_GUEST && next->partner ? carrier_of(next) : next;
    }
}

static __attribute__((noinline)) void run_others_of_guest(struct thread *self)
{
    if (self->leave_carrier) {
        self->leave_carrier(self);
        return;
    }
    struct thread *carrier = carrier_of(self);
    turn_switch(carrier, schedule_pick(carrier));
    thread_move(self, THREAD_RUNNABLE, NULL); /* its carrier may have been picked for a signal */
    access_resume();
}

void queue_run_others(struct thread *self)
{
    if (self->role == ROLE_GUEST) {
        run_others_of_guest(self);
        return;
    }
    struct thread *next = schedule_pick(self);
    if (next != self) {
        turn_switch(self, next);
        access_resume();
    }
}

void schedule_go_last(struct thread *self)
{
    schedule_ready(self);
    queue_run_others(self);
}

void schedule_run_first(struct thread *self, struct thread *other)
{
    queue_put_first(self);
    queue_put_first(other);
    queue_run_others(self);
}

void schedule_admit_taker(struct thread *self)
{
    struct process *process = process_of(self);
    while (process->taker && process->taker != self->index + 1) {
        queue_put_first(self);
        queue_run_others(self);
    }
    process->taker = 0;
}

static struct thread *find_waiting(uint32_t id)
{
    struct thread *named = &all_threads[scheduler->named_by_picker];
    if (named->queue == offsetof(struct world, runnable) + 1 && record_of(named)->id == id)
        return named;
    LIST_FOR_EACH (thread, &world->runnable, LINK_QUEUE)
        if (record_of(thread)->id == id)
            return thread;
    LIST_FOR_EACH (thread, &world->held, LINK_QUEUE)
        if (record_of(thread)->id == id)
            return thread;
    return NULL;
}

bool queue_take_switch(const struct fired *choice, bool leaving)
{
    struct thread *next = find_waiting(choice->intervention.value);
    if (!next || (leaving && next == list_entry(world->runnable.first)))
        return false;
    choice_record(choice);
    queue_put_first(next);
    return true;
}

bool queue_intervene(struct thread *self, const struct fired *choice)
{
    const struct intervention *intervention = &choice->intervention;
    access_interrupt(self);
    if (intervention->action == ACTION_SWITCH && queue_take_switch(choice, false)) {
        schedule_go_last(self);
        return true;
    }
    if (intervention->action != ACTION_HOLD)
        return false;
    holds_begin(self, choice);
    queue_run_others(self);
    return true;
}
