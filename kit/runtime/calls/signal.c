/* Sending signals, and waiting for them. */
#include "runtime/base/renewed.h"
#include "runtime/base/text.h"
#include "runtime/core/access.h"
#include "runtime/core/begin.h"
#include "runtime/core/clock.h"
#include "runtime/core/injection.h"
#include "runtime/core/lifetime.h"
#include "runtime/core/signals.h"
#include "runtime/core/timers.h"
#include "runtime/core/turn.h"
#include "runtime/core/wait.h"
#include "table.h"

/* What waking a thread and running a handler on it take without jostle. */
enum { DELIVERY_NANOSECONDS = 10 * MICROSECOND };

/* A run that has sent this many may be sending them until some time has passed. Each further one
 * moves the clock by half of that, even if threads sleep in between. */
enum { UNHURRIED_SIGNALS = 10000 };

static RUN_STATE(uint64_t, signals_so_far);

static long sigaction_call(struct call *call)
{
    const int signal = (int)call->args[0];
    if (is_wild_option(call->args[1]))
        return call_make(call);
    const long result = signals_set_action(call->self, call->args);
    /* An injector may run this handler between any two instructions. */
    if ((process_of(call->self)->handled & signal_bit(signal)) && injection_names_signal(signal))
        run_become_concurrent(call->self);
    return result;
}

static long send_one(struct call *call, long pid, long tid, int signal, bool looks)
{
    struct thread *self = call->self;
    const uint32_t process = process_by_pid(pid);
    if (process == self->process && signal == SIGKILL) {
        lifetime_end_process(self);
        KERNEL(SYS_kill, pid, SIGKILL);
    }
    if (process == self->process && signal == SIGSTOP)
        return lifetime_stop_self(self) ? 0 : call_make(call);
    if (process == INDEX_NONE)
        return call_make(call);
    long args[6];
    memcpy(args, call->args, sizeof args);
    runtime_mask(self);
    /* A parked thread blocks every signal, so the kernel would keep one that it should drop. */
    if (signal != SIGCONT && signals_would_drop(self, process, (int32_t)tid, signal))
        args[call->row->signal - 1] = signal = 0;
    timers_note_other_signal(process, signal);
    const long result = KERNEL(call->number, args[0], args[1], args[2], args[3]);
    if (result == 0 && process != self->process && signal_is_crash(signal))
        shared->processes[process].told_to_crash = true;
    if (result == 0 && signal) {
        signals_sent(self, process, (int32_t)tid, signal);
        if (looks)
            wait_look(self, CHANNEL_DESCRIPTORS); /* for signalfd */
        if (++*signals_so_far > UNHURRIED_SIGNALS && edition_has(SINCE_REAL_TRANSFERS))
            clock_advance(self, DELIVERY_NANOSECONDS / 2);
        else
            clock_charge(self, DELIVERY_NANOSECONDS);
    }
    return result;
}

static long send_to(struct call *call, long pid, long tid, int signal)
{
    return send_one(call, pid, tid, signal, true);
}

/* In a run from a snapshot, only a group's leader has left the snapshot's group. */
static long group_of(long pid)
{
    return renewed_id_now((int32_t)KERNEL(SYS_getpgid, pid));
}

/* A group's members get the signal one by one. The target starts in its keeper's group, which it
 * must not reach, and "every process" means every one of its own. */
static long send_to_group(struct call *call, long group, int signal)
{
    long result = -ESRCH;
    for (uint32_t i = shared->totals.processes; i-- > 0;) {
        const long pid = shared->processes[i].pid;
        const bool wanted = group == 1 ? i != this_process : group_of(pid) == group;
        if (!all_processes[i].ended && pid > 0 && wanted && i != this_process) {
            call->args[0] = pid;
            result = send_one(call, pid, 0, signal, false);
        }
    }
    if (group != 1 && group_of(0) == group) {
        call->args[0] = shared->processes[this_process].pid;
        result = send_one(call, call->args[0], 0, signal, false);
    }
    call->args[0] = -group;
    if (result == 0 && signal)
        wait_look(call->self, CHANNEL_DESCRIPTORS); /* for signalfd, once all of them have it */
    return result == -ESRCH && group != 1 ? call_make(call) : result;
}

static long kill_call(struct call *call)
{
    const long pid = (int)call->args[0];
    const int signal = (int)call->args[1];
    if (pid > 0 || call->number != SYS_kill)
        return send_to(call, pid, 0, signal);
    return send_to_group(call, pid ? -pid : group_of(0), signal);
}

static long tgkill_call(struct call *call)
{
    return send_to(call, (int)call->args[0], (int)call->args[1], (int)call->args[2]);
}

static long tkill_call(struct call *call)
{
    const struct thread *thread = thread_by_tid((int)call->args[0]);
    return send_to(call, thread ? shared->processes[thread->process].pid : -1, (int)call->args[0],
                   (int)call->args[1]);
}

static long pidfd_signal_call(struct call *call)
{
    char path[48], info[256];
    text_format(path, sizeof path, "/proc/thread-self/fdinfo/%d", (int)call->args[0]);
    text_read_file(path, info, sizeof info);
    const char *digits = text_find(info, "\nPid:\t");
    return send_to(call, digits ? (long)text_number(&digits, 10) : -1, 0, (int)call->args[1]);
}

static long suspend_call(struct call *call)
{
    const bool has_mask = call->number == SYS_rt_sigsuspend;
    if (has_mask && (is_wild((const void *)call->args[0]) || call->args[1] != sizeof(uint64_t)))
        return call_make(call);
    struct wait wait = {.step = call->step,
                        .deadline = TIME_NEVER,
                        .interruption = INTERRUPT_ALWAYS,
                        .mask = has_mask ? (const uint64_t *)call->args[0] : NULL,
                        .hidden = true};
    /* It is woken only to throw away a signal that has no effect. */
    for (enum wait_outcome outcome; (outcome = wait_block(call->self, &wait)) != WAIT_INTERRUPTED;)
        if (outcome == WAIT_WOKEN &&
            signals_take(call->self, wait.mask ? *wait.mask : call->self->mask, false))
            break;
    return -EINTR;
}

static long sigtimedwait_call(struct call *call)
{
    const struct timespec *limit = (const struct timespec *)call->args[2], none = {0};
    if (is_wild((const void *)call->args[0]) || call->args[3] != sizeof(uint64_t) ||
        (limit && (is_wild(limit) || !timespec_is_valid(limit))))
        return call_make(call);
    struct wait wait = {
        .step = call->step,
        .deadline =
            limit ? clock_deadline(CLOCK_MONOTONIC, false, from_timespec(limit)) : TIME_NEVER,
        .interruption = INTERRUPT_EVEN_UNHANDLED,
        .accepts = *(const uint64_t *)call->args[0],
    };
    for (enum wait_outcome outcome = WAIT_WOKEN; outcome != WAIT_INTERRUPTED;
         outcome = wait_block(call->self, &wait)) {
        const bool is_taker = process_of(call->self)->taker == call->self->index + 1;
        if (call->self->signalled)
            signals_take_deadly(call->self);
        const long result =
            KERNEL(SYS_rt_sigtimedwait, call->args[0], call->args[1], &none, call->args[3]);
        if (result > 0 && is_taker)
            signals_note_accepted(call->self, (int)result);
        siginfo_t *info = (siginfo_t *)call->args[1];
        if (result > 0 && info && info->si_code == SI_TIMER)
            info->si_overrun =
                timer_signal_overrun(info->si_timerid, info->si_signo, info->si_overrun);
        if (result != -EAGAIN || wait.deadline <= now())
            return result;
    }
    return -EINTR;
}

SYSCALLS(signal_calls) = {
    SYSCALL(rt_sigaction, sigaction_call, OP_NONE, CALL_SHAREABLE | CALL_IN_FREE_MODE,
            UNDO(SETTINGS)),
    SHAREABLE(rt_sigprocmask, UNDO(NOTHING)),
    SHAREABLE(sigaltstack, UNDO(IN_COPY)),
    SYSCALL(kill, kill_call, OP_SIGNAL_SEND, CALL_POINTS, .process = ARG(0), .signal = ARG(1)),
    SYSCALL(rt_sigqueueinfo, kill_call, OP_SIGNAL_SEND, CALL_POINTS, .process = ARG(0),
            .signal = ARG(1)),
    SYSCALL(tgkill, tgkill_call, OP_SIGNAL_SEND, CALL_POINTS, .process = ARG(0), .thread = ARG(1),
            .signal = ARG(2), UNDO(SETTINGS) /* a one-shot handler goes */),
    SYSCALL(rt_tgsigqueueinfo, tgkill_call, OP_SIGNAL_SEND, CALL_POINTS, .process = ARG(0),
            .thread = ARG(1), .signal = ARG(2)),
    SYSCALL(tkill, tkill_call, OP_SIGNAL_SEND, CALL_POINTS, .thread = ARG(0), .signal = ARG(1)),
    SYSCALL(pidfd_send_signal, pidfd_signal_call, OP_SIGNAL_SEND, CALL_POINTS, .signal = ARG(1)),
    SYSCALL(pause, suspend_call, OP_SIGNAL_WAIT, CALL_POINTS | CALL_WAITS, UNDO(NOTHING)),
    SYSCALL(rt_sigsuspend, suspend_call, OP_SIGNAL_WAIT, CALL_POINTS | CALL_WAITS, UNDO(NOTHING)),
    SYSCALL(rt_sigtimedwait, sigtimedwait_call, OP_SIGNAL_WAIT, CALL_POINTS | CALL_WAITS),
};
