/* What each signal does to a process, and the runtime's own handler for those that kill. */
#include "internal.h"

#include "runtime/arch/faults.h"
#include "runtime/core/clock.h"
#include "runtime/core/ending.h"
#include "runtime/core/free.h"
#include "runtime/core/lifetime.h"
#include "runtime/core/turn.h"

/* This process's handlers that have SA_RESETHAND, and those of them that an injected signal is on
 * its way to use up. */
static uint64_t one_shot, spent;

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
    if (fault_is_own(info, context))
        return;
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

/* Go, for one, handles every signal, and would die of the keeper's with its own stack on top. */
static void on_claimed_signal(int signal, siginfo_t *info, void *context)
{
    if (shared->totals.ending == ENDING_TIMEOUT)
        on_fatal_signal(signal, info, context);
    else
        fault_forward(signal, info, context);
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
    signals_note_main_thread(process_of(self));
    for (long signal = 1; signal <= LAST_SIGNAL; signal++) {
        struct kernel_action old = {0};
        const bool fatal = signal_bit(signal) & FATAL;
        set_real_action(signal, fatal ? &catch_fatal : NULL, &old);
        if (fatal && old.handler != SIG_DFL)
            set_real_action(signal, &old, NULL);
        remember(process_of(self), signal, &old);
    }
}

/* Puts the runtime's handler in front of the target's, and hides it from `old`. */
static long set_forwarded_action(long signal, const struct kernel_action *action,
                                 struct kernel_action *old, long mask_size)
{
    static unsigned long own_flags[COUNT_OF(fault_handlers)];
    void *const forward = signal == STACKS_SIGNAL ? on_claimed_signal : fault_forward;
    struct kernel_action real = action ? *action : (struct kernel_action){0};
    const struct kernel_action wanted = real;
    if (real.handler != SIG_DFL && real.handler != SIG_IGN && real.handler != on_fatal_signal) {
        real.handler = forward;
        real.flags |= SA_SIGINFO;
        real.restorer = signal == STACKS_SIGNAL ? return_from_signal : real.restorer;
    }
    const long result = KERNEL(SYS_rt_sigaction, signal, action ? &real : NULL, old, mask_size);
    if (result == 0 && old && old->handler == forward) {
        old->handler = fault_handlers[signal];
        old->flags = own_flags[signal];
    }
    if (result == 0 && real.handler == forward) {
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
    const long result = fault_is_signal(signal) || signal == STACKS_SIGNAL
                            ? set_forwarded_action(signal, action, old, args[3])
                            : KERNEL(SYS_rt_sigaction, signal, action, old, args[3]);
    if (result == 0 && old && old->handler == on_fatal_signal)
        *old = (struct kernel_action){.handler = SIG_DFL};
    if (result != 0 || !action)
        return result;
    remember(process_of(self), signal, &wanted);
    if (process_of(self)->shares_memory)
        LIST_FOR_EACH (thread, &world->live, LINK_LIVE)
            if (process_of(thread)->handlers == process_of(self)->handlers)
                remember(process_of(thread), signal, &wanted);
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

uint64_t signals_that_may_arrive(struct thread *self)
{
    const uint64_t handled = signals_handled(self) & ASYNCHRONOUS_SIGNALS & ~spent;
    if (!handled)
        return 0;
    runtime_mask(self);
    return handled & ~self->mask & ~(handled & one_shot ? all_pending() & one_shot : 0);
}
