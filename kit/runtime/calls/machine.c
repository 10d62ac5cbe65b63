#include "machine.h"

#include "runtime/arch/cpu.h"
#include "runtime/base/text.h"
#include "runtime/core/begin.h"
#include "runtime/core/choice.h"
#include "runtime/core/ending.h"
#include "runtime/core/mode.h"
#include "runtime/core/scheduler.h"
#include "runtime/core/turn.h"
#include "runtime/glibc/rseq.h"
#include "runtime/modules/unwind.h"
#include "table.h"
#include "time.h"

#include <asm/prctl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>

void machine_random(struct thread *self, void *buffer, size_t size)
{
    unsigned char *bytes = buffer;
    uint64_t word = 0;
    for (size_t i = 0; i < size; i++, word >>= 8) {
        if (i % sizeof word == 0) {
            self->random += 0x9e3779b97f4a7c15U;
            word = hash_mix(hash_mix(hash_mix(self->random, 1), 2), 3);
        }
        bytes[i] = (unsigned char)word;
    }
}

static long getrandom_call(struct call *call)
{
    const long result = call_make(call);
    if (result > 0)
        machine_random(call->self, (void *)call->args[0], (size_t)result);
    return result;
}

/* From glibc 2.41 this goes through the vDSO. */
EXPORTED long wrap_getrandom(void *buffer, size_t size, unsigned flags) __asm__("getrandom");
long wrap_getrandom(void *buffer, size_t size, unsigned flags)
{
    struct caller caller = CALLER();
    caller.pc = patch_is_sanitizer(caller.pc) ? 0 : caller.pc;
    return call_as_libc(SYS_getrandom, (long)buffer, (long)size, flags, &caller);
}

static bool may_run_on(const struct thread *thread, uint32_t cpu)
{
    return !thread || cpu >= 64 || !(thread->shunned_cpus >> cpu & 1);
}

uint32_t machine_cpu(const struct thread *thread)
{
    uint32_t cpu = record_of(thread)->id % shared->settings.cpus;
    while (!may_run_on(thread, cpu))
        cpu = (cpu + 1) % shared->settings.cpus;
    return cpu;
}

/* Schedules from before SINCE_VIRTUAL_CYCLES need the real counter, as it ran with no hook on it:
 * two reads in a row were close together. */
static uint64_t read_unhooked_cycles(void)
{
    enum { READ_CYCLES = 30, MOST_HOOK_CYCLES = 2000 };
    static uint64_t last_step, last_ticks, value;
    const uint64_t ticks = cpu_ticks(), passed = ticks - last_ticks;
    value += shared->totals.steps == last_step && passed < MOST_HOOK_CYCLES ? READ_CYCLES : passed;
    last_step = shared->totals.steps;
    last_ticks = ticks;
    return value;
}

bool on_reading(enum reading what, uint64_t *value)
{
    /* Like the clocks, the counter starts high and runs at a usual rate. */
    enum { CYCLES_PER_NANOSECOND = 3 };
    struct thread *self = what == READING_RANDOM || mode.schedules ? runtime_enter() : NULL;
    if (!self)
        return false;
    if (what == READING_RANDOM)
        machine_random(self, value, sizeof *value);
    else if (what == READING_PROCESSOR)
        *value = machine_cpu(self);
    else if (!edition_has(SINCE_VIRTUAL_CYCLES))
        *value = read_unhooked_cycles();
    else
        *value = time_read(self, CLOCK_MONOTONIC) * CYCLES_PER_NANOSECOND;
    if (mode.schedules)
        schedule_unlogged_work(self);
    runtime_leave(self);
    return true;
}

static struct thread *thread_named(const struct call *call)
{
    return (int)call->args[0] ? thread_by_tid((int)call->args[0]) : call->self;
}

static long getaffinity_call(struct call *call)
{
    const uint32_t cpus = shared->settings.cpus;
    const size_t needed = (cpus + 63UL) / 64 * 8, size = (uint32_t)call->args[1];
    const long result = call_make(call);
    if (result < 0 || size < needed)
        return result < 0 ? result : -EINVAL;
    unsigned char *set = memset((void *)call->args[2], 0, size);
    for (uint32_t cpu = 0; cpu < cpus; cpu++)
        set[cpu / 8] |= (unsigned char)(may_run_on(thread_named(call), cpu) << cpu % 8);
    return (long)needed;
}

/* It is only remembered: the job stays on its own core. */
static long setaffinity_call(struct call *call)
{
    const unsigned char *set = (const unsigned char *)call->args[2];
    if (is_wild(set))
        return -EFAULT;
    if (KERNEL(SYS_sched_getscheduler, call->args[0]) < 0)
        return -ESRCH;
    uint64_t shunned = UINT64_MAX;
    bool any = false;
    for (uint32_t cpu = 0; cpu < least(shared->settings.cpus, (uint32_t)call->args[1] * 8UL);
         cpu++) {
        const uint64_t allowed = set[cpu / 8] >> cpu % 8 & 1;
        shunned &= ~(cpu < 64 ? allowed << cpu : 0);
        any |= allowed;
    }
    struct thread *thread = thread_named(call);
    if (thread && any)
        thread->shunned_cpus = shunned;
    rseq_set_cpu(machine_cpu(call->self));
    return any ? 0 : -EINVAL;
}

static long rseq_call(struct call *call)
{
    return rseq_register(call->args, machine_cpu(call->self));
}

static long getcpu_call(struct call *call)
{
    if (is_wild_option(call->args[0]) || is_wild_option(call->args[1]))
        return -EFAULT;
    if (call->args[0])
        *(unsigned *)call->args[0] = machine_cpu(call->self);
    if (call->args[1])
        *(unsigned *)call->args[1] = 0;
    return 0;
}

EXPORTED int wrap_getcpu(unsigned *cpu, unsigned *node) __asm__("getcpu");
int wrap_getcpu(unsigned *cpu, unsigned *node)
{
    return (int)call_as_libc(SYS_getcpu, (long)cpu, (long)node, 0, &CALLER());
}

EXPORTED int wrap_sched_getcpu(void) __asm__("sched_getcpu");
int wrap_sched_getcpu(void)
{
    unsigned cpu = 0;
    return call_as_libc(SYS_getcpu, (long)&cpu, 0, 0, &CALLER()) < 0 ? -1 : (int)cpu;
}

/* Runs use SCHED_BATCH, so that a thread which passes the turn is not preempted before it parks. */
static long getscheduler_call(struct call *call)
{
    const long result = call_make(call);
    return result == SCHED_BATCH ? SCHED_OTHER : result;
}

static long madvise_call(struct call *call)
{
    if (call->args[2] == MADV_DONTFORK || call->args[2] == MADV_WIPEONFORK)
        run_begin(call->self);
    return call_make(call);
}

static long prctl_call(struct call *call)
{
    const int option = (int)call->args[0];
    if (option != PR_CAPBSET_READ && option != PR_GET_NAME && option != PR_SET_NAME &&
        option != PR_SET_THP_DISABLE && option != PR_SET_VMA)
        run_begin(call->self);
    if (option == PR_SET_PDEATHSIG) {
        process_of(call->self)->death_signal = (int32_t)call->args[1];
        process_of(call->self)->death_taker = call->self->index;
    }
    return call_make(call);
}

/* The kernel completes its requests at moments that no schedule can fix. */
static long refuse_io_uring(struct call *call)
{
    (void)call;
    note_once(NOTE_SUMMARY, 0, "io_uring was reported as unavailable, as on a locked-down kernel");
    return -EPERM;
}

void machine_refuse_tracing(long request)
{
    if (mode.schedules &&
        (request == PTRACE_TRACEME || request == PTRACE_ATTACH || request == PTRACE_SEIZE))
        run_abandon("'%s' uses ptrace, which jostle cannot schedule; run the program that it "
                    "traces under jostle directly",
                    shared->processes[this_process].program);
}

static long ptrace_call(struct call *call)
{
    machine_refuse_tracing(call->args[0]);
    return call_make(call);
}

static bool sets_thread_pointer(const struct call *call)
{
    return call->args[0] == ARCH_SET_FS;
}

SYSCALLS(machine_calls) = {
    SYSCALL(getrandom, getrandom_call, OP_NONE, CALL_SHAREABLE | CALL_IN_FREE_MODE, UNDO(NOTHING)),
    SYSCALL(sched_getaffinity, getaffinity_call, OP_NONE, CALL_SHAREABLE, .thread = ARG(0),
            UNDO(NOTHING)),
    SYSCALL(sched_setaffinity, setaffinity_call, OP_NONE, CALL_SHAREABLE, .thread = ARG(0)),
    SYSCALL(rseq, rseq_call, OP_NONE, CALL_SHAREABLE, UNDO(NOTHING)),
    SYSCALL(getcpu, getcpu_call, OP_NONE, CALL_SHAREABLE, UNDO(NOTHING)),
    SYSCALL(sched_getscheduler, getscheduler_call, OP_NONE, CALL_SHAREABLE, .thread = ARG(0)),
    SYSCALL(madvise, madvise_call, OP_NONE, CALL_SHAREABLE, UNDO(IF_MAPPED)),
    SYSCALL(prctl, prctl_call, OP_NONE, CALL_SHAREABLE),
    SYSCALL(io_uring_setup, refuse_io_uring, OP_NONE, CALL_SHAREABLE),
    SYSCALL(ptrace, ptrace_call, OP_NONE, 0, .thread = ARG(1)),
    SHAREABLE(brk, UNDO(BREAK)),
    SHAREABLE(mprotect, UNDO(IF_MAPPED)),
    PLAIN(arch_prctl, UNDO(IN_COPY), .can_undo = sets_thread_pointer),
    SHAREABLE(uname, UNDO(NOTHING)),
    SHAREABLE(getuid, UNDO(NOTHING)),
    SHAREABLE(geteuid, UNDO(NOTHING)),
    SHAREABLE(getgid, UNDO(NOTHING)),
    SHAREABLE(getegid, UNDO(NOTHING)),
    SHAREABLE(getgroups, UNDO(NOTHING)),
    SHAREABLE(getppid, UNDO(NOTHING)),
    SHAREABLE(getpgrp, UNDO(NOTHING)),

    SHAREABLE(umask, UNDO(SETTINGS)),
};
