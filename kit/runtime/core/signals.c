#include "signals.h"

#include "clock.h"
#include "ending.h"
#include "free.h"
#include "lifetime.h"
#include "protocol/arch/kernel.h"
#include "runtime/arch/faults.h"
#include "runtime/base/lines.h"
#include "runtime/base/text.h"
#include "turn.h"
#include "wait.h"

#include <errno.h>

#define BIT SIGNAL_BIT
#define HARMLESS (BIT(SIGCHLD) | BIT(SIGURG) | BIT(SIGWINCH) | BIT(SIGCONT))
#define STOPPING (BIT(SIGSTOP) | BIT(SIGTSTP) | BIT(SIGTTIN) | BIT(SIGTTOU))
#define FATAL (~(HARMLESS | STOPPING | BIT(SIGKILL) | BIT(SIGNAL_CANCEL) | BIT(SIGNAL_SETXID)))

/* This process's handlers that have SA_RESETHAND, and those of them that an injected signal is on
 * its way to use up. */
static uint64_t one_shot, spent;

static RUN_STATE(bool, any_signalfd);

struct main_thread {
    bool has_ended;
    uint64_t last_mask;
};

PROCESS_STATE(struct main_thread, main_thread_of);

static long set_real_action(long signal, const struct kernel_action *action,
                            struct kernel_action *old)
{
    return KERNEL(SYS_rt_sigaction, signal, action, old, sizeof(uint64_t));
}

static void pass_unseen_time(struct thread *self, uint64_t nanoseconds)
{
    shared->totals.real_waits++;
    shared->totals.runaways++;
    clock_advance(self, nanoseconds);
    runtime_leave(self);
}

/* Stands in for the default action, so that the turn is passed on and the stack recorded. The
 * signal then arrives again, with its own details, once the handler has returned. */
static void on_fatal_signal(int signal, siginfo_t *info, void *context)
{
    if (signal == STACKS_SIGNAL && this_thread && free_is_capturing()) {
        capture_thread(this_thread);
        for (;;)
            KERNEL(SYS_pause);
    }
    struct thread *self = runtime_enter();
    if (signal == STACKS_SIGNAL && info->si_code == TIME_PASSED_CODE) {
        if (self)
            pass_unseen_time(self, (uintptr_t)info->si_ptr);
        return;
    }
    if (!self && this_thread && shared->totals.ending == ENDING_TIMEOUT)
        return; /* inside the runtime, which will notice */
    if (self) {
        run_crashed(self, signal);
        lifetime_end_process(self);
    }
    fault_disguise(info, context);
    set_real_action(signal, &(struct kernel_action){.handler = SIG_DFL}, NULL);
    KERNEL(SYS_rt_tgsigqueueinfo, KERNEL(SYS_getpid), KERNEL(SYS_gettid), signal, info);
    const uint64_t others = ~signal_bit(signal);
    KERNEL(SYS_rt_sigprocmask, SIG_SETMASK, &others, NULL, sizeof others);
}

static const struct kernel_action catch_fatal = {
    on_fatal_signal, SA_SIGINFO | SA_ONSTACK | SA_RESTART | FLAG_RESTORER, return_from_signal,
    UINT64_MAX};

static void remember(struct process *process, long signal, const struct kernel_action *action)
{
    const uint64_t bit = signal_bit(signal);
    process->handled &= ~bit;
    process->ignored &= ~bit;
    process->restarting &= ~bit;
    if (process == &all_processes[this_process]) { /* and not the child of a vfork */
        one_shot = action->flags & SA_RESETHAND ? one_shot | bit : one_shot & ~bit;
        spent &= ~bit;
    }
    if (action->handler == SIG_IGN) {
        process->ignored |= bit;
    } else if (action->handler != SIG_DFL) {
        process->handled |= bit;
        shared->control.signal_claimed |= signal == STACKS_SIGNAL;
        process->restarting |= action->flags & SA_RESTART ? bit : 0;
    }
}

void signals_start(struct thread *self)
{
    main_thread_of(process_of(self))->has_ended = false; /* exec makes it the main thread */
    for (long signal = 1; signal <= LAST_SIGNAL; signal++) {
        struct kernel_action old = {0};
        const bool fatal = signal_bit(signal) & FATAL;
        set_real_action(signal, fatal ? &catch_fatal : NULL, &old);
        if (fatal && old.handler != SIG_DFL)
            set_real_action(signal, &old, NULL);
        remember(process_of(self), signal, &old);
    }
}

/* Puts fault_forward in the place of a handler of faults, and hides it from `old`. */
static long set_fault_action(long signal, const struct kernel_action *action,
                             struct kernel_action *old, long mask_size)
{
    static unsigned long own_flags[COUNT_OF(fault_handlers)];
    struct kernel_action real = action ? *action : (struct kernel_action){0};
    const struct kernel_action wanted = real;
    if (real.handler != SIG_DFL && real.handler != SIG_IGN && real.handler != on_fatal_signal) {
        real.handler = fault_forward;
        real.flags |= SA_SIGINFO;
    }
    const long result = KERNEL(SYS_rt_sigaction, signal, action ? &real : NULL, old, mask_size);
    if (result == 0 && old && old->handler == fault_forward) {
        old->handler = fault_handlers[signal];
        old->flags = own_flags[signal];
    }
    if (result == 0 && real.handler == fault_forward) {
        fault_handlers[signal] = wanted.handler;
        own_flags[signal] = wanted.flags;
    }
    return result;
}

long signals_set_action(struct thread *self, const long args[6])
{
    const long signal = (int)args[0];
    const struct kernel_action *action = (const struct kernel_action *)args[1];
    struct kernel_action *old = (struct kernel_action *)args[2];
    const struct kernel_action wanted = action ? *action : (struct kernel_action){0};
    if (action && wanted.handler == SIG_DFL && (signal_bit(signal) & FATAL))
        action = &catch_fatal;
    const long result = fault_is_signal(signal)
                            ? set_fault_action(signal, action, old, args[3])
                            : KERNEL(SYS_rt_sigaction, signal, action, old, args[3]);
    if (result == 0 && old && old->handler == on_fatal_signal)
        *old = (struct kernel_action){.handler = SIG_DFL};
    if (result == 0 && action)
        remember(process_of(self), signal, &wanted);
    return result;
}

/* The kernel removes a one-shot handler as it runs it, with no call that says so. */
uint64_t signals_handled(const struct thread *self)
{
    struct process *process = process_of(self);
    for (uint64_t left = one_shot & process->handled; left; left &= left - 1) {
        const long signal = __builtin_ctzll(left) + 1;
        struct kernel_action action = {0};
        if (set_real_action(signal, NULL, &action) != 0 || action.handler != SIG_DFL)
            continue;
        if (signal_bit(signal) & FATAL)
            set_real_action(signal, &catch_fatal, NULL);
        remember(process, signal, &(struct kernel_action){.handler = SIG_DFL});
    }
    return process->handled;
}

void signals_note_injected(int signal)
{
    spent |= signal_bit(signal) & one_shot;
}

void signals_note_descriptor(void)
{
    *any_signalfd = true;
}

static uint64_t effective(const struct process *process)
{
    return process->handled | ((FATAL | STOPPING) & ~process->ignored);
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

static uint64_t all_pending(void)
{
    uint64_t pending = 0;
    KERNEL(SYS_rt_sigpending, &pending, sizeof pending);
    return pending;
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

void signals_route_pending(struct thread *self)
{
    runtime_mask(self);
    for (uint64_t pending = all_pending(); pending; pending &= pending - 1) {
        /* It may be meant for this thread alone, so it is only this thread's if it blocks it. */
        const uint64_t bit = pending & -pending;
        if (awaits(self, bit) || !is_held_alone(self, bit))
            route(self, process_of(self), 0, bit);
    }
}

static bool read_pending_line(const char *line, void *context)
{
    struct pending_signals *pending = context;
    const char *own = text_after(line, "SigPnd:"), *common = text_after(line, "ShdPnd:");
    if (own)
        pending->of_thread = lines_number(&own, 16);
    if (common)
        pending->of_process = lines_number(&common, 16);
    return common;
}

struct pending_signals signals_read_pending(int32_t pid, int32_t tid)
{
    char path[48];
    struct pending_signals pending = {0};
    text_format(path, sizeof path, "/proc/%d/task/%d/status", pid, tid);
    lines_any(path, read_pending_line, &pending);
    return pending;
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
        route(self, process, 0, left & -left);
    return pending.of_thread || pending.of_process;
}

uint64_t signals_that_may_arrive(struct thread *self)
{
    const uint64_t handled = signals_handled(self) & ASYNCHRONOUS_SIGNALS & ~spent;
    if (!handled)
        return 0;
    runtime_mask(self);
    return handled & ~self->mask & ~(handled & one_shot ? all_pending() & one_shot : 0);
}

void signals_take_deadly(struct thread *self)
{
    runtime_mask(self);
    const uint64_t dumping = BIT(SIGQUIT) | BIT(SIGILL) | BIT(SIGTRAP) | BIT(SIGABRT) |
                             BIT(SIGFPE) | BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGSYS) | BIT(SIGXCPU) |
                             BIT(SIGXFSZ);
    const uint64_t deadly =
        FATAL & ~dumping & ~signals_handled(self) & ~process_of(self)->ignored & ~self->mask;
    if (all_pending() & deadly)
        signals_take(self, ~deadly, false);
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

uint64_t signals_pending(const struct thread *self, uint64_t mask)
{
    return all_pending() & ~mask & (effective(process_of(self)) | self->mask);
}

bool signals_take(struct thread *self, uint64_t mask, bool restartable)
{
    schedule_admit_taker(self);
    signals_handled(self);
    const struct process *process = process_of(self);
    const uint64_t pending = all_pending() & ~mask;
    if (!pending)
        return false;
    const uint64_t interrupting = pending & effective(process) & (process->handled | ~STOPPING);
    /* Since 2.41 glibc acts on a cancellation that arrives here only when the call says EINTR. */
    const uint64_t restarting = restartable ? process->restarting & ~BIT(SIGNAL_CANCEL) : 0;
    const uint64_t own = self->mask;
    self->mask = mask == own ? own : own | mask | pending;
    runtime_leave(self);
    /* The first handler's return brings back the thread's own mask, which may hold up the rest. */
    if (mask != own)
        KERNEL(SYS_ppoll, NULL, 0, &(struct timespec){0}, &mask, sizeof mask);
    runtime_enter();
    if (mask != own) {
        runtime_mask(self);
        self->mask = own;
    }
    return (interrupting & ~restarting) != 0;
}
