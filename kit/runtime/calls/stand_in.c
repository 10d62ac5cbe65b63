#include "stand_in.h"

#include "protocol/task.h"
#include "runtime/arch/bare_thread.h"
#include "runtime/arch/faults.h"
#include "runtime/base/notes.h"
#include "runtime/base/real_futex.h"
#include "runtime/base/text.h"
#include "runtime/base/upcalls.h"
#include "runtime/core/signals.h"
#include "runtime/core/turn.h"
#include "scratch.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/sched.h>

enum {
    /* Enough for a signal's frame; the whole block is just under a power of two. */
    STACK_BYTES = 16000,
    /* glibc sends this only to threads that it knows, and keeps programs from using it. */
    INTERRUPTING_SIGNAL = SIGNAL_SETXID,
    /* A yield lets it run if it has this processor. If not, it takes a real sleep. */
    YIELDS = 20,
    NAP_NANOSECONDS = 50 * MICROSECOND,
    /* A file that is opened meanwhile must get the lowest free number. */
    HIGH_DESCRIPTOR = 200
};

struct stand_in {
    _Alignas(16) char stack[STACK_BYTES];
    struct thread *waiter;
    long number;
    long args[6];
    long result;
    int32_t tid;
    int32_t alive;      /* futex; the kernel clears it when the thread has gone */
    uint32_t may_start; /* futex */
    uint32_t has_started;
};

/* The kernel's id of its stand-in. */
THREAD_STATE(int32_t, stand_in_of);

/* It has its creator's thread-local storage, and so must not use any. */
static void run(void *argument)
{
    struct stand_in *stand_in = argument;
    const long *args = stand_in->args;
    const uint64_t mask = ~SIGNAL_BIT(INTERRUPTING_SIGNAL);
    /* With this policy it does not preempt the thread that wakes it in the middle of a call. */
    KERNEL(SYS_sched_setscheduler, 0, SCHED_BATCH, &(int){0});
    KERNEL(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
    while (!__atomic_load_n(&stand_in->may_start, __ATOMIC_ACQUIRE))
        futex_sleep(&stand_in->may_start, 0, 0);
    futex_raise(&stand_in->has_started);
    stand_in->result =
        kernel_call(stand_in->number, args[0], args[1], args[2], args[3], args[4], args[5]);
}

static void give_way(unsigned tries)
{
    if (tries < YIELDS)
        KERNEL(SYS_sched_yield);
    else
        KERNEL(SYS_nanosleep, &(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
}

static bool is_alive(const struct stand_in *stand_in)
{
    return __atomic_load_n(&stand_in->alive, __ATOMIC_ACQUIRE);
}

/* True if it had to wait, so that the stand-in may have woken another. */
static bool settle(const struct thread *waiter)
{
    int32_t *tid = stand_in_of(waiter);
    const int32_t pid = shared->processes[waiter->process].pid;
    const bool stopped = process_of(waiter)->stopped;
    for (unsigned tries = 0; *tid; tries++) {
        const struct task task = task_read(pid, *tid);
        if (stopped ? task_is_stopped(task) : task.state == 'S' || task.state == 'T')
            return tries > 0;
        if (task_is_dead(task) && (tries > YIELDS || KERNEL(SYS_tgkill, pid, *tid, 0) != 0)) {
            *tid = 0;
            world->stand_ins--;
            return true;
        }
        give_way(tries);
    }
    return false;
}

void stand_ins_settle(void)
{
    for (bool moved = true; moved && world->stand_ins;) {
        moved = false;
        LIST_FOR_EACH (thread, &world->live, LINK_LIVE)
            moved |= settle(thread);
    }
}

/* Negative if no descriptor is free. */
static long open_status(int32_t tid)
{
    char path[48];
    text_format(path, sizeof path, "/proc/self/task/%d/stat", tid);
    const long low = KERNEL(SYS_open, path, O_RDONLY | O_CLOEXEC);
    const long high = KERNEL(SYS_fcntl, low, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
    KERNEL(SYS_close, low);
    return high;
}

static void await_first_sleep(struct stand_in *stand_in)
{
    const long status = open_status(stand_in->tid);
    futex_raise(&stand_in->may_start);
    while (!__atomic_load_n(&stand_in->has_started, __ATOMIC_ACQUIRE))
        futex_sleep(&stand_in->has_started, 0, 0);
    for (unsigned tries = 0; is_alive(stand_in); tries++) {
        if (status < 0 ? tries > 2 * YIELDS : task_read_from((int)status).state == 'S')
            break;
        give_way(tries);
    }
    KERNEL(SYS_close, status);
}

struct stand_in *stand_in_start(struct thread *waiter, long number, const long args[6])
{
    run_begin(this_thread);
    upcalls.spoil_reuse();
    runtime_mask(this_thread); /* the new thread inherits this */
    struct stand_in *stand_in = scratch_take(sizeof *stand_in);
    stand_in->waiter = waiter;
    stand_in->number = number;
    memcpy(stand_in->args, args, sizeof stand_in->args);
    stand_in->alive = 1;
    stand_in->may_start = stand_in->has_started = 0;
    stand_in->tid =
        (int32_t)bare_thread_start(run, stand_in, stand_in->stack + STACK_BYTES, &stand_in->alive);
    if (stand_in->tid < 0)
        run_abandon("jostle needs a thread of its own for one of the target's waits, and cannot "
                    "start it (error %d); raise `ulimit -u`, or give the target less work",
                    -stand_in->tid);
    await_first_sleep(stand_in);
    *stand_in_of(waiter) = stand_in->tid;
    world->stand_ins++;
    return stand_in;
}

bool stand_in_is_done(struct stand_in *stand_in)
{
    if (is_alive(stand_in))
        settle(stand_in->waiter);
    return !is_alive(stand_in);
}

static void do_nothing(int signal)
{
    (void)signal;
}

/* No other thread can notice that the signal has another handler meanwhile. */
static void interrupt(struct stand_in *stand_in)
{
    static const struct kernel_action action = {do_nothing, FLAG_RESTORER, return_from_signal,
                                                UINT64_MAX};
    struct kernel_action own;
    KERNEL(SYS_rt_sigaction, INTERRUPTING_SIGNAL, &action, &own, sizeof own.mask);
    /* The first may come just before the call. */
    while (is_alive(stand_in)) {
        KERNEL(SYS_tgkill, KERNEL(SYS_getpid), stand_in->tid, INTERRUPTING_SIGNAL);
        KERNEL(SYS_futex, &stand_in->alive, FUTEX_WAIT, 1,
               &(struct timespec){.tv_nsec = MILLISECOND});
    }
    KERNEL(SYS_rt_sigaction, INTERRUPTING_SIGNAL, &own, NULL, sizeof own.mask);
}

long stand_in_end(struct stand_in **pointer)
{
    struct stand_in *stand_in = *pointer;
    if (!stand_in_is_done(stand_in))
        interrupt(stand_in);
    const long result = stand_in->result;
    world->stand_ins -= *stand_in_of(stand_in->waiter) != 0;
    *stand_in_of(stand_in->waiter) = 0;
    scratch_give_back(stand_in);
    *pointer = NULL;
    return result;
}

struct whole_call {
    struct wait wait;
    struct stand_in *stand_in;
    long number;
    long result;
};

static bool is_over(struct wait *wait)
{
    struct stand_in *stand_in = ((struct whole_call *)wait)->stand_in;
    return stand_in && stand_in_is_done(stand_in);
}

static bool take_result(struct wait *wait, bool signalled)
{
    (void)signalled;
    struct whole_call *whole = (struct whole_call *)wait;
    whole->result = stand_in_end(&whole->stand_in);
    /* A socket's timeout runs on the real clock there, and so counts for nothing. */
    if (whole->result == -EAGAIN && whole->number == SYS_connect && wait->deadline != TIME_NEVER)
        whole->result = -EINTR;
    return whole->result != -EINTR;
}

long stand_in_call(struct call *call, const struct wait *wait, long number, const long args[6])
{
    struct whole_call whole = {.wait = *wait, .number = number, .result = -EINTR};
    whole.wait.step = call->step;
    whole.wait.queue = &world->watching;
    whole.wait.ready = is_over;
    whole.wait.leaving = take_result;
    while (whole.result == -EINTR) {
        if (now() >= wait->deadline)
            return -EAGAIN;
        whole.stand_in = stand_in_start(call->self, number, args);
        wait_look(call->self, CHANNEL_ALL); /* its arrival may be what another waits for */
        if (is_over(&whole.wait)) {
            take_result(&whole.wait, false);
            continue;
        }
        world->any_outside |= wait->outside;
        const enum wait_outcome outcome = wait_block(call->self, &whole.wait);
        if (outcome == WAIT_INTERRUPTED || outcome == WAIT_SIGNALLED)
            return outcome == WAIT_SIGNALLED ? CALL_RESTART : -EINTR;
    }
    return whole.result;
}
