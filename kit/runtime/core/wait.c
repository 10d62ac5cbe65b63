#include "wait.h"

#include "access.h"
#include "clock.h"
#include "guests.h"
#include "injection.h"
#include "lifetime.h"
#include "runtime/base/upcalls.h"
#include "runtime/glibc/cancel.h"
#include "signals.h"
#include "timers.h"
#include "turn.h"

/* What asking the kernel whether a wait could end costs, in steps. */
enum { LOOK_EFFORT = 15 };

enum {
    /* With no more watching threads than this, all are looked at after every change. */
    CROWD = 32,
    /* A look is put off for this long for each watching thread, so that catching up costs about as
     * much as the work that was done meanwhile. */
    PUT_OFF_NANOSECONDS = MICROSECOND
};

/* Whom a look passes over, in a crowd. */
enum haste {
    HASTE_NONE,
    HASTE_UNLIKELY,  /* those on other channels, who are put off */
    HASTE_ANNOUNCED, /* those whose channel would have said so */
    HASTE_REST       /* all, once some thread can run */
};

/* The wait_look in progress, and the number of the latest that each process has done. */
struct look {
    uint32_t number;
    uint64_t channel;
    uint64_t due; /* when those that were put off must be looked at, or 0 if none was */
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
    const uint64_t signals =
        wait->hidden ? 0 : signals_handled(self) & ASYNCHRONOUS_SIGNALS & ~mask & ~restarting;
    struct jostle_event event = {
        .kind = JOSTLE_WAIT,
        .may_be_spurious = wait->may_be_spurious &&
                           (self->action.may_be_spurious || !schedule_hides(wait->step.site)),
        .may_be_interrupted = signals && shared->interruptions.handler != INTERRUPTIONS_OFF,
    };
    const bool may_be_spurious = event.may_be_spurious,
               may_be_interrupted = event.may_be_interrupted;
    injection_offer(self, &event, &wait->step, true);
    if (event.spurious && may_be_spurious)
        return WAIT_SPURIOUS;
    if (!event.interrupted || !may_be_interrupted)
        return WAIT_WOKEN;
    shared->interruptions.signals |= signals;
    if (shared->interruptions.handler) {
        /* Another wait of the run may have needed another signal. */
        const int signal = signals & signal_bit(shared->interruptions.handler)
                               ? shared->interruptions.handler
                               : __builtin_ctzll(signals) + 1;
        signals_send(self, self->process, record_of(self)->tid,
                     &(siginfo_t){.si_signo = signal, .si_code = SI_USER});
    }
    return WAIT_INTERRUPTED;
}

static bool is_done_on_leaving(struct wait *wait, bool signalled)
{
    return wait->leaving && wait->leaving(wait, signalled);
}

/* Whether a wait is the own affair of a runtime that has housekeeping threads. */
static bool is_upkeep(const struct thread *self, const struct step *step)
{
    return schedule_hides(step->site) && !self->action.waits_in.operation &&
           (record_of(self)->duty == JOSTLE_HOUSEKEEPING ||
            (step->operation >= OP_MUTEX_LOCK && step->operation <= OP_FUTEX_WAKE));
}

enum wait_outcome wait_controlled_block(struct thread *self, struct wait *wait)
{
    if (wait->interruption != INTERRUPT_NEVER && cancel_ends_call())
        return is_done_on_leaving(wait, true) ? WAIT_WOKEN : WAIT_INTERRUPTED;
    runtime_mask(self);
    /* A signal that came at the point before the call is handled before it, and does not end it. */
    if (self->signalled && !wait->has_begun && wait->interruption != INTERRUPT_NEVER &&
        site_aspect(record_of(self)->site) == ASPECT_BEFORE && signals_pending(self, self->mask)) {
        if (is_done_on_leaving(wait, true))
            return WAIT_WOKEN;
        runtime_leave(self);
        runtime_enter();
        return WAIT_SIGNALLED;
    }
    const uint64_t mask = wait->mask ? *wait->mask : self->mask;
    const bool interruptible = wait->interruption != INTERRUPT_NEVER;
    const bool is_logged = !is_runtimes_own(self) && (!has_duties || !is_upkeep(self, &wait->step));
    enum wait_outcome outcome =
        interruptible && is_logged ? injection_wait(self, wait, mask) : WAIT_WOKEN;
    struct step step =
        interruptible && self->action.waits_in.operation ? self->action.waits_in : wait->step;
    if (is_logged)
        schedule_last_point(self, &step);
    else
        schedule_unlogged_wait(self, &step);
    self->woken_by = 0;
    if (outcome == WAIT_WOKEN) {
        if (interruptible && (self->signalled || wait->mask) &&
            signals_pending(self, mask & ~wait->accepts)) {
            outcome = WAIT_SIGNALLED;
            *is_disturbed(self) = wait->mask && signals_pending(self, mask | ~self->mask);
        } else {
            sleep_in(self, wait, mask);
            outcome = self->outcome;
        }
    }
    if (is_done_on_leaving(wait, outcome != WAIT_WOKEN)) {
        outcome = WAIT_WOKEN;
        *is_disturbed(self) = false;
    }
    if (!interruptible)
        return outcome;

    step.extent = self->woken_by;
    if (is_logged && (outcome == WAIT_WOKEN || outcome == WAIT_TIMED_OUT))
        injection_woken(self, &step);
    if (is_logged)
        schedule_point(self, &step, ASPECT_WOKEN);
    if (outcome == WAIT_INTERRUPTED && shared->interruptions.handler > 0)
        signals_take(self, mask, false);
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
    signals_throw_away(self);
    look_at(&world->watching, channel == CHANNEL_OUTSIDE ? NULL : waker, channel);
    if (channel == CHANNEL_OUTSIDE) {
        for (size_t i = 0; i < FUTEX_BUCKETS; i++)
            look_at(&world->futexes[i], NULL, channel);
        signals_route_pending(self);
        upcalls.count_unsettled_data();
    }
}

/* The kernel hands some things, such as a semaphore or a message, straight to a waiter. It does not
 * do so with what is polled, or passes through a pipe or a pair of sockets. */
static bool may_be_slow(uint32_t operation, bool has_own_channel)
{
    return has_own_channel || operation == OP_POLL || operation == OP_EPOLL ||
           operation == OP_ACCEPT;
}

/* `in_vain` is the operation of a thread on this very channel that has been found not ready. */
static bool passes_over(const struct thread *thread, uint64_t channel, enum haste haste,
                        uint32_t in_vain)
{
    const uint32_t operation = record_of(thread)->operation;
    const bool has_own_channel = thread->key > CHANNEL_OUTSIDE;
    if (haste == HASTE_ANNOUNCED)
        return has_own_channel && !thread->outside;
    if (haste != HASTE_UNLIKELY || !may_be_slow(operation, has_own_channel) ||
        (has_own_channel && thread->key == channel && operation != in_vain))
        return false;
    if (!look->due) {
        look->due = now() + (uint64_t)world->watching.length * PUT_OFF_NANOSECONDS;
        clock_note_deadline(look->due);
    }
    return true;
}

/* A parked thread in a process that has not yet looked, and that the change may concern. */
static struct thread *next_to_look(uint64_t channel, enum haste haste, uint32_t in_vain)
{
    const bool everyone = channel == CHANNEL_OUTSIDE;
    const enum link_kind kind = everyone ? LINK_LIVE : LINK_QUEUE;
    LIST_FOR_EACH (thread, everyone ? &world->live : &world->watching, kind) {
        const struct process *process = process_of(thread);
        if (concerns(thread, channel) && *latest_look_of(process) != look->number &&
            !process->stopped && record_of(thread)->state == THREAD_BLOCKED &&
            !passes_over(thread, channel, haste, in_vain))
            return thread;
    }
    return NULL;
}

/* False if it stopped early. */
static bool look_everywhere(struct thread *self, uint64_t channel, enum haste haste)
{
    if (!world->watching.length && channel != CHANNEL_OUTSIDE)
        return true;
    if (world->stand_ins)
        upcalls.settle_stand_ins();
    look->number++;
    look->channel = channel;
    wait_look_here(self);
    if (shared->totals.processes == 1)
        return true;
    uint32_t in_vain = OP_NONE;
    for (struct thread *other; (other = next_to_look(channel, haste, in_vain));) {
        if (haste == HASTE_REST && world->runnable.length)
            return false;
        look->channel = channel;
        if (!turn_lend(self, other, TURN_TO_LOOK))
            lifetime_settle(self, other, true);
        if (record_of(other)->state == THREAD_BLOCKED && other->key == channel)
            in_vain = record_of(other)->operation;
    }
    return true;
}

static bool is_crowded(void)
{
    return world->watching.length > CROWD && !shared->settings.waits_in_full;
}

void wait_look(struct thread *self, uint64_t channel)
{
    look_everywhere(self, channel,
                    is_crowded() && channel != CHANNEL_OUTSIDE ? HASTE_UNLIKELY : HASTE_NONE);
}

uint64_t wait_look_deadline(void)
{
    return look->due ? look->due : TIME_NEVER;
}

void wait_catch_up(struct thread *self)
{
    if (!look->due)
        return;
    look->due = 0;
    look_everywhere(self, CHANNEL_ALL, HASTE_NONE);
}

void wait_look_for_work(struct thread *self)
{
    const uint64_t due = look->due;
    look->due = 0;
    if (!look_everywhere(self, CHANNEL_ALL,
                         !is_crowded() ? HASTE_NONE
                         : due         ? HASTE_REST
                                       : HASTE_ANNOUNCED))
        look->due = due;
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
