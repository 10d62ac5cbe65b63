#include "wait.h"

#include "access.h"
#include "clock.h"
#include "injection.h"
#include "lifetime.h"
#include "runtime/base/upcalls.h"
#include "runtime/glibc/cancel.h"
#include "signals.h"
#include "timers.h"
#include "turn.h"

/* What asking the kernel whether a wait could end costs, in steps. */
enum { LOOK_EFFORT = 15 };

/* The wait_look in progress, and the number of the latest that each process has done. */
struct look {
    uint32_t number;
    uint64_t channel;
};

static RUN_STATE(struct look, look);
PROCESS_STATE(uint32_t, latest_look_of);

void wait_wake(struct thread *thread, const struct thread *waker, enum wait_outcome outcome)
{
    thread->outcome = (uint8_t)outcome;
    thread->woken_by = waker ? waker->last_step : 0;
    record_of(thread)->site = site_with_aspect(record_of(thread)->site, ASPECT_WOKEN);
    schedule_ready(thread);
}

THREAD_STATE(bool, is_disturbed);

void wait_disturb(struct thread *thread, const struct thread *waker)
{
    if (record_of(thread)->state != THREAD_BLOCKED || thread->wait_mask == UINT64_MAX)
        return;
    *is_disturbed(thread) = true;
    wait_wake(thread, waker, WAIT_SIGNALLED);
}

static void sleep_in(struct thread *self, struct wait *wait, uint64_t mask)
{
    self->wait = wait;
    self->key = wait->key;
    self->outside = wait->outside;
    self->wait_mask = wait->interruption == INTERRUPT_NEVER ? UINT64_MAX : mask & ~wait->accepts;
    self->clock_reads = 0;
    thread_move(self, THREAD_BLOCKED, wait->queue ? wait->queue : &world->sleeping);
    if (wait->deadline != TIME_NEVER) {
        self->deadline = wait->deadline;
        list_insert(&world->timed, LINK_TIMED, self, NULL);
        clock_note_deadline(wait->deadline);
    }
    struct process *process = process_of(self);
    if (process->taker == self->index + 1)
        process->taker = 0;
    turn_switch(self, schedule_pick(self));
    self->wait = NULL;
    access_resume();
}

enum wait_outcome injection_wait(struct thread *self, const struct wait *wait, uint64_t mask)
{
    if (!injection_wants(JOSTLE_WAIT))
        return WAIT_WOKEN;
    const struct process *process = process_of(self);
    const uint64_t restarting = wait->interruption == INTERRUPT_RESTARTS ? process->restarting : 0;
    struct jostle_event event = {
        .kind = JOSTLE_WAIT,
        .may_be_spurious = wait->may_be_spurious,
        .may_be_interrupted =
            !wait->hidden && (signals_handled(self) & ASYNCHRONOUS_SIGNALS & ~mask & ~restarting),
    };
    const bool may_be_spurious = event.may_be_spurious,
               may_be_interrupted = event.may_be_interrupted;
    injection_offer(self, &event, &wait->step, true);
    if (event.spurious && may_be_spurious)
        return WAIT_SPURIOUS;
    return event.interrupted && may_be_interrupted ? WAIT_INTERRUPTED : WAIT_WOKEN;
}

enum wait_outcome wait_controlled_block(struct thread *self, struct wait *wait)
{
    if (wait->interruption != INTERRUPT_NEVER && cancel_ends_call())
        return WAIT_INTERRUPTED;
    runtime_mask(self);
    /* A signal that came at the point before the call is handled before it, and does not end it. */
    if (self->signalled && wait->interruption != INTERRUPT_NEVER &&
        site_aspect(record_of(self)->site) == ASPECT_BEFORE && signals_pending(self, self->mask)) {
        runtime_leave(self);
        runtime_enter();
        return WAIT_SIGNALLED;
    }
    const uint64_t mask = wait->mask ? *wait->mask : self->mask;
    const bool interruptible = wait->interruption != INTERRUPT_NEVER;
    enum wait_outcome outcome = interruptible ? injection_wait(self, wait, mask) : WAIT_WOKEN;
    schedule_last_point(self, &wait->step);
    self->woken_by = 0;
    if (outcome == WAIT_WOKEN) {
        if (interruptible && (self->signalled || wait->mask) &&
            signals_pending(self, mask & ~wait->accepts)) {
            outcome = WAIT_SIGNALLED;
        } else {
            sleep_in(self, wait, mask);
            outcome = self->outcome;
        }
    }
    if (!interruptible)
        return outcome;

    struct step woken = wait->step;
    woken.extent = self->woken_by;
    if (outcome == WAIT_WOKEN || outcome == WAIT_TIMED_OUT)
        injection_woken(self, &woken);
    schedule_point(self, &woken, ASPECT_WOKEN);
    if (outcome != WAIT_SIGNALLED)
        return outcome;
    const bool disturbed = *is_disturbed(self);
    *is_disturbed(self) = false;
    /* Like the kernel, prefer success: a wait for a child is not interrupted by its SIGCHLD. */
    if (!disturbed && ((wait->queue == &world->watching && wait->ready(wait)) ||
                       (wait->accepts && signals_pending(self, ~wait->accepts))))
        return WAIT_WOKEN;
    const bool interrupted = signals_take(self, mask, wait->interruption == INTERRUPT_RESTARTS);
    return interrupted || (disturbed && wait->interruption == INTERRUPT_EVEN_UNHANDLED)
               ? WAIT_INTERRUPTED
               : WAIT_SIGNALLED;
}

static bool concerns(const struct thread *thread, uint64_t channel)
{
    return channel == CHANNEL_ALL || channel == CHANNEL_OUTSIDE || thread->key == channel ||
           (thread->key == CHANNEL_DESCRIPTORS && channel != CHANNEL_FILE_LOCKS);
}

static void look_at(struct list *queue, const struct thread *waker, uint64_t channel)
{
    LIST_FOR_EACH (thread, queue, LINK_QUEUE) {
        if (thread->process != this_process || !concerns(thread, channel))
            continue;
        shared->totals.effort += LOOK_EFFORT;
        if (thread->wait->ready(thread->wait))
            wait_wake(thread, waker, WAIT_WOKEN);
        thread->outside = thread->wait->outside;
    }
}

void wait_look_here(struct thread *self)
{
    const uint64_t channel = look->channel;
    const uint32_t lender = shared->control.lender;
    const struct thread *waker = lender == INDEX_NONE ? self : &all_threads[lender];
    *latest_look_of(process_of(self)) = look->number;
    timers_pay();
    look_at(&world->watching, channel == CHANNEL_OUTSIDE ? NULL : waker, channel);
    if (channel == CHANNEL_OUTSIDE) {
        for (size_t i = 0; i < FUTEX_BUCKETS; i++)
            look_at(&world->futexes[i], NULL, channel);
        signals_route_pending(self);
        upcalls.count_unsettled_data();
    }
}

/* A parked thread in a process that has not yet looked, and that the change may concern. */
static struct thread *next_to_look(uint64_t channel)
{
    const bool everyone = channel == CHANNEL_OUTSIDE;
    const enum link_kind kind = everyone ? LINK_LIVE : LINK_QUEUE;
    LIST_FOR_EACH (thread, everyone ? &world->live : &world->watching, kind) {
        const struct process *process = process_of(thread);
        if (*latest_look_of(process) != look->number && !process->stopped &&
            record_of(thread)->state == THREAD_BLOCKED && concerns(thread, channel))
            return thread;
    }
    return NULL;
}

void wait_look(struct thread *self, uint64_t channel)
{
    if (!world->watching.length && channel != CHANNEL_OUTSIDE)
        return;
    look->number++;
    look->channel = channel;
    wait_look_here(self);
    if (shared->totals.processes == 1)
        return;
    for (struct thread *other; (other = next_to_look(channel));) {
        look->channel = channel;
        if (!turn_lend(self, other, TURN_TO_LOOK))
            lifetime_settle(self, other, true);
    }
}

void wait_look_in(struct thread *self, uint32_t process)
{
    LIST_FOR_EACH (thread, &all_processes[process].threads, LINK_PROCESS) {
        if (all_processes[process].stopped || record_of(thread)->state == THREAD_UNSCHEDULED ||
            thread->execing)
            continue;
        look->channel = CHANNEL_FILE_LOCKS; /* which concerns the fewest */
        if (!turn_lend(self, thread, TURN_TO_LOOK))
            lifetime_settle(self, thread, true);
        return;
    }
}
