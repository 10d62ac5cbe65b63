#include "wait.h"

#include "access.h"
#include "clock.h"
#include "guests.h"
#include "injection.h"
#include "runtime/glibc/cancel.h"
#include "signals.h"
#include "turn.h"

void wait_wake(struct thread *thread, const struct thread *waker, enum wait_outcome outcome)
{
    wait_leave_crowd(thread);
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
    if (wait->queue == &world->watching)
        wait_join_crowd(self);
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
