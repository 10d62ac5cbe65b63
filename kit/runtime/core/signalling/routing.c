/* Which thread a signal goes to, and what becomes of that thread's wait. */
#include "internal.h"

#include "runtime/base/renewed.h"
#include "runtime/core/lifetime.h"
#include "runtime/core/turn.h"
#include "runtime/core/wait.h"

static RUN_STATE(bool, any_signalfd);

struct main_thread {
    bool has_ended;
    uint64_t last_mask;
};

PROCESS_STATE(struct main_thread, main_thread_of);

void signals_note_main_thread(const struct process *process)
{
    main_thread_of(process)->has_ended = false;
}

void signals_note_descriptor(void)
{
    *any_signalfd = true;
}

static bool is_blocked(const struct thread *thread)
{
    return record_of(thread)->state == THREAD_BLOCKED;
}

static bool awaits(const struct thread *thread, uint64_t bit)
{
    return is_blocked(thread) && (thread->mask & ~thread->wait_mask & bit);
}

static bool admits(const struct thread *thread, uint64_t bit)
{
    if (record_of(thread)->state == THREAD_UNSCHEDULED)
        return false;
    const bool stalled = is_blocked(thread) && thread->wait_mask == UINT64_MAX;
    return !(bit & (is_blocked(thread) && !stalled ? thread->wait_mask : thread->mask));
}

THREAD_STATE(bool, has_real_poll);

void signals_note_real_poll(struct thread *thread, bool is_polling)
{
    *has_real_poll(thread) = is_polling;
}

/* A signalfd shows a thread's own signals to that thread alone, so no other can look for it. */
static bool may_read_signal(const struct thread *thread, uint64_t bit)
{
    return *any_signalfd && is_blocked(thread) && !*has_real_poll(thread) &&
           (thread->wait_mask & bit) && thread->queue == offsetof(struct world, watching) + 1 &&
           thread->key == CHANNEL_DESCRIPTORS;
}

bool signals_only_it_can_read(const struct thread *thread)
{
    return *any_signalfd &&
           signals_read_pending(shared->processes[thread->process].pid, record_of(thread)->tid)
               .of_thread;
}

void signals_note_ending(const struct thread *self)
{
    struct main_thread *main_thread = main_thread_of(process_of(self));
    if (!main_thread->has_ended && self == list_entry(process_of(self)->threads.first))
        *main_thread = (struct main_thread){true, self->mask};
}

/* The kernel goes by the mask of the thread that a signal is addressed to. For a process, that is
 * its main thread, even if that has ended. */
bool signals_would_drop(struct thread *self, uint32_t index, int32_t tid, int signal)
{
    const struct process *process = &all_processes[index];
    const uint64_t bit = signal_bit(signal);
    if (!(bit & ~effective(process) & ~BIT(SIGKILL)))
        return false;
    if (!tid && main_thread_of(process)->has_ended)
        return !(bit & main_thread_of(process)->last_mask);
    runtime_mask(self);
    const struct thread *thread = tid ? thread_by_tid(tid) : list_entry(process->threads.first);
    return thread && admits(thread, bit) &&
           !(awaits(thread, bit) && record_of(thread)->operation == OP_SIGNAL_WAIT);
}

/* A signal that has no effect is queued all the same if the main thread blocks it. The kernel then
 * wakes another thread to throw it away. */
static void route_ineffective(struct thread *self, struct process *process, uint64_t bit)
{
    const struct thread *first = list_entry(process->threads.first);
    if (!first || admits(first, bit) || !(first->mask & bit) ||
        (process->ignored & bit & BIT(SIGCHLD)))
        return;
    LIST_FOR_EACH (thread, &process->threads, LINK_PROCESS) {
        if (!admits(thread, bit))
            continue;
        if (is_blocked(thread) && record_of(thread)->operation == OP_SIGNAL_WAIT)
            wait_wake(thread, self, WAIT_WOKEN); /* it may be waiting for this one */
        else
            wait_disturb(thread, self);
        return;
    }
}

/* For a signal that the thread admits. One that it has blocked and then accepts does not. */
static bool kills_at_once(const struct thread *thread, uint64_t bit)
{
    const bool is_unmasked = thread->process == this_process && thread->wait && thread->wait->mask;
    return bit & FATAL & effective(process_of(thread)) & ~process_of(thread)->handled &
           (is_unmasked ? bit : ~thread->mask);
}

static void route(struct thread *self, struct process *process, int32_t tid, uint64_t bit)
{
    /* Like the kernel, prefer the main thread. */
    LIST_FOR_EACH (thread, &process->threads, LINK_PROCESS) {
        if (tid && record_of(thread)->tid != tid)
            continue;
        thread->signalled = true;
        if (tid && may_read_signal(thread, bit)) {
            wait_wake(thread, self, WAIT_WOKEN);
            return;
        }
        if (!admits(thread, bit) || !((bit & effective(process)) || awaits(thread, bit)))
            continue;
        const bool stalled = is_blocked(thread) && (thread->wait_mask & bit);
        if (stalled && tid)
            return;
        /* One that runs no handler ends the call, though that could have succeeded meanwhile. */
        const bool is_unhandled = !(bit & process->handled) &&
                                  (!(bit & effective(process)) || (bit & FATAL)) &&
                                  record_of(thread)->operation != OP_SIGNAL_WAIT;
        if (is_unhandled || (bit & STOPPING & ~process->handled & ~thread->mask))
            wait_disturb(thread, self);
        if (is_blocked(thread))
            wait_wake(thread, self, WAIT_SIGNALLED);
        /* One that kills stops every thread of the process at once. */
        if (!tid || kills_at_once(thread, bit))
            process->taker = thread->index + 1;
        return;
    }
}

PROCESS_STATE(bool, epoll_news_of);

bool *signals_epoll_news(const struct process *process)
{
    return epoll_news_of(process);
}

static void note_epoll_news(struct process *process, uint64_t bit)
{
    LIST_FOR_EACH (thread, &process->threads, LINK_PROCESS)
        *epoll_news_of(process) |=
            may_read_signal(thread, bit) && record_of(thread)->operation == OP_EPOLL;
}

void signals_sent(struct thread *self, uint32_t index, int32_t tid, int signal)
{
    struct process *process = &all_processes[index];
    const uint64_t bit = signal_bit(signal);
    if (process->ended || !bit)
        return;
    if (signal == SIGKILL)
        lifetime_reap_process(self, index);
    else if (signal == SIGSTOP || signal == SIGCONT)
        lifetime_set_stopped(self, index, signal == SIGSTOP);
    else if (bit & STOPPING)
        lifetime_expect_stop(index);
    if (signal == SIGKILL || signal == SIGSTOP)
        return;
    if (index == self->process)
        signals_handled(self); /* a one-shot handler may have gone */
    if (*any_signalfd && shared->totals.processes > 1)
        note_epoll_news(process, bit);
    route(self, process, tid, bit);
    if (!tid && !(effective(process) & bit))
        route_ineffective(self, process, bit);
}

void signals_sent_for_death(struct thread *self, uint32_t index)
{
    struct process *process = &all_processes[index];
    const struct thread *asker = &all_threads[process->death_taker];
    const uint64_t bit = signal_bit(process->death_signal);
    if (!bit)
        return;
    /* To the kernel, its parent is a template. */
    if (!process->ended && renewed_process(index))
        renewed_ids_show("has a process that is signalled when its parent ends", "");
    const bool is_for_asker = asker->process == index && record_of(asker)->state != THREAD_ENDED &&
                              (bit & process->handled) && admits(asker, bit) &&
                              asker->wait_mask != UINT64_MAX;
    signals_sent(self, index, is_for_asker ? record_of(asker)->tid : 0, process->death_signal);
    if (is_for_asker)
        process->taker = asker->index + 1;
}

PROCESS_STATE(uint64_t, unwanted_of);

void signals_raised(struct thread *self, uint32_t index, int signal)
{
    struct process *process = &all_processes[index];
    if (process->ended || signal == SIGCONT || !signals_would_drop(self, index, 0, signal)) {
        *unwanted_of(process) &= ~signal_bit(signal);
        signals_sent(self, index, 0, signal);
        return;
    }
    /* The first thread to unblock it throws it away, unless another asks for it sooner. */
    bool may_be_asked_for = *any_signalfd;
    LIST_FOR_EACH (thread, &process->threads, LINK_PROCESS)
        may_be_asked_for |= record_of(thread)->operation == OP_SIGNAL_WAIT;
    if (!may_be_asked_for)
        return;
    *unwanted_of(process) |= signal_bit(signal);
    if (index == self->process)
        signals_throw_away(self);
    else
        wait_look_in(self, index);
}

void signals_throw_away(struct thread *self)
{
    uint64_t *unwanted = unwanted_of(process_of(self));
    if (*unwanted)
        KERNEL(SYS_rt_sigtimedwait, unwanted, NULL, &(struct timespec){0}, sizeof *unwanted);
    *unwanted = 0;
}

void signals_send(struct thread *self, uint32_t process, int32_t tid, const siginfo_t *info)
{
    const int32_t pid = shared->processes[process].pid;
    runtime_mask(self);
    if (tid)
        KERNEL(SYS_rt_tgsigqueueinfo, pid, tid, info->si_signo, info);
    else
        KERNEL(SYS_rt_sigqueueinfo, pid, info->si_signo, info);
    signals_sent(self, process, tid, info->si_signo);
    wait_look(self, CHANNEL_DESCRIPTORS); /* for signalfd */
}

/* Whether a signal that it blocks is pending for this thread, and not for its process. */
static bool is_held_alone(const struct thread *self, uint64_t bit)
{
    if (!(self->mask & bit))
        return false;
    if (self->signalled)
        return true;
    const struct pending_signals pending =
        signals_read_pending(shared->processes[self->process].pid, record_of(self)->tid);
    return pending.of_thread & ~pending.of_process & bit;
}

/* For a signal that is found pending for a process. It may have been given to a thread already, and
 * must then not be offered to the main thread as well. */
static void route_found(struct thread *self, struct process *process, uint64_t bit)
{
    if (!(process->taker && (bit & process->handled) && admits(list_entry(process->taker), bit)))
        route(self, process, 0, bit);
}

void signals_route_pending(struct thread *self)
{
    runtime_mask(self);
    for (uint64_t pending = all_pending(); pending; pending &= pending - 1) {
        /* It may be meant for this thread alone, so it is only this thread's if it blocks it. */
        const uint64_t bit = pending & -pending;
        if (awaits(self, bit) || !is_held_alone(self, bit))
            route_found(self, process_of(self), bit);
    }
}

/* Those of its own that a thread has been told of, and has left pending. */
THREAD_STATE(uint64_t, told_of);

bool signals_route_raised(struct thread *self, struct thread *thread)
{
    struct process *process = process_of(thread);
    const int32_t tid = record_of(thread)->tid;
    runtime_mask(self);
    struct pending_signals pending =
        signals_read_pending(shared->processes[thread->process].pid, tid);
    if (thread != list_entry(process->threads.first))
        pending.of_process = 0;
    const uint64_t stale = *told_of(thread) & thread->wait_mask;
    *told_of(thread) = pending.of_thread;
    for (uint64_t left = pending.of_thread & ~stale; left; left &= left - 1)
        route(self, process, tid, left & -left);
    for (uint64_t left = pending.of_process; left; left &= left - 1)
        route_found(self, process, left & -left);
    return pending.of_thread || pending.of_process;
}

/* As the kernel blocks the signal again, and before it takes it, it offers it to the next thread.
 * That one wakes to find nothing, which only some calls let on. */
void signals_note_accepted(struct thread *self, int signal)
{
    const uint64_t bit = signal_bit(signal) & self->mask;
    for (struct thread *thread = self; bit;) {
        const uint32_t next = thread->links[LINK_PROCESS].next;
        thread = list_entry(next ? next : process_of(self)->threads.first);
        if (thread != self && !admits(thread, bit))
            continue;
        if (is_blocked(thread) &&
            (thread->wait->interruption == INTERRUPT_EVEN_UNHANDLED || thread->wait->has_begun))
            wait_disturb(thread, self);
        return;
    }
}
