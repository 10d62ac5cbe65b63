#include "time.h"

#include "children.h"
#include "leap.h"
#include "runtime/base/text.h"
#include "runtime/core/clock.h"
#include "runtime/core/lifetime.h"
#include "runtime/core/wait.h"
#include "runtime/modules/modules.h"
#include "runtime/modules/unwind.h"
#include "table.h"

#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/times.h>

enum {
    /* Each read moves the clock, so that a loop that polls it ends. The step grows from about what
     * a read costs, so that a few thousand reads still take less than a millisecond. */
    FIRST_TICK = 40,
    READS_FOR_A_NANOSECOND = 10,
    LONGEST_TICK = 20 * MICROSECOND,
    POLLING_READS = 100,
    YIELD_NANOSECONDS = 300,
    /* A loop that yields, pauses or finds nothing new between its reads is waiting for the clock.
     * After a few rounds its step doubles with every other one, up to LONGEST_TICK: no further, as
     * the loop may only be counting its rounds, under someone's timeout. */
    PATIENT_ROUNDS = 8,
    ROUNDS_TO_DOUBLE = 2,
    MOST_DOUBLINGS = 10,
    MOST_READS_IN_ROUND = 4
};

struct clock_watcher {
    uint32_t rounds;
    uint32_t reads; /* in this round */
};

THREAD_STATE(struct clock_watcher, watcher_of);

/* The time to add for a thread that only watches the clock. It stops at the next deadline, so that
 * whoever that wakes is on time. */
static uint64_t time_to_skip(struct thread *self)
{
    struct clock_watcher *watcher = watcher_of(self);
    const bool spun = schedule_take_spin(self);
    if (self->clock_reads == 1 || (!spun && ++watcher->reads >= MOST_READS_IN_ROUND))
        *watcher = (struct clock_watcher){0};
    if (!spun || !edition_has(SINCE_SKIPPED_WAITS))
        return 0;
    *watcher = (struct clock_watcher){.rounds = watcher->rounds + 1};
    if (watcher->rounds < PATIENT_ROUNDS)
        return 0;
    const uint64_t doublings =
        least((watcher->rounds - PATIENT_ROUNDS) / ROUNDS_TO_DOUBLE, MOST_DOUBLINGS);
    return least((uint64_t)FIRST_TICK << doublings, time_until(clock_next_deadline()));
}

uint64_t time_read(struct thread *self, clockid_t clock)
{
    const uint32_t reads = self->clock_reads += self->clock_reads != UINT32_MAX;
    clock_advance(self, least(FIRST_TICK + reads / READS_FOR_A_NANOSECOND + time_to_skip(self),
                              LONGEST_TICK));
    /* Findings from before there were actions were made without leaps too. */
    if (edition_has(SINCE_ACTIONS))
        clock_advance(self, leap_for_read(self, watcher_of(self)->rounds));
    /* A loop that does much work between its reads would outlast the run's time limit. */
    if (reads > POLLING_READS)
        clock_catch_up(self);
    else if (shared->control.overdue)
        clock_catch_up_at_read(self);
    return clock_read(clock);
}

static long clock_gettime_call(struct call *call)
{
    const clockid_t clock = (clockid_t)call->args[0];
    if (is_wild((const void *)call->args[1]) || !clock_is_known(clock))
        return call_make(call);
    *(struct timespec *)call->args[1] = to_timespec(time_read(call->self, clock));
    return 0;
}

static long gettimeofday_call(struct call *call)
{
    if (is_wild_option(call->args[0]) || is_wild_option(call->args[1]))
        return -EFAULT;
    if (call->args[0])
        *(struct timeval *)call->args[0] = to_timeval(time_read(call->self, CLOCK_REALTIME));
    if (call->args[1])
        *(struct timezone *)call->args[1] = (struct timezone){0};
    return 0;
}

static long time_call(struct call *call)
{
    if (is_wild_option(call->args[0]))
        return -EFAULT;
    const time_t seconds = (time_t)(time_read(call->self, CLOCK_REALTIME) / SECOND);
    if (call->args[0])
        *(time_t *)call->args[0] = seconds;
    return seconds;
}

/* For a call that the vDSO does not serve. Half of its time is the kernel's, so that a loop that
 * waits for either kind to grow comes to an end. */
static struct cpu_times read_cpu_time(struct thread *self)
{
    const uint64_t before = self->cpu_time;
    time_read(self, CLOCK_PROCESS_CPUTIME_ID);
    process_of(self)->system_time += (self->cpu_time - before) / 2;
    return own_cpu_time(process_of(self));
}

static long times_call(struct call *call)
{
    if (is_wild_option(call->args[0]))
        return -EFAULT;
    const struct cpu_times own = read_cpu_time(call->self),
                           reaped = children_cpu_time(process_of(call->self));
    if (call->args[0])
        *(struct tms *)call->args[0] = (struct tms){
            (clock_t)(own.user / CLOCK_TICK), (clock_t)(own.system / CLOCK_TICK),
            (clock_t)(reaped.user / CLOCK_TICK), (clock_t)(reaped.system / CLOCK_TICK)};
    return (long)(clock_read(CLOCK_MONOTONIC) / CLOCK_TICK);
}

static long getrusage_call(struct call *call)
{
    const long result = call_make(call);
    if (result != 0)
        return result;
    const int who = (int)call->args[0];
    struct cpu_times used = {0};
    if (who == RUSAGE_CHILDREN)
        used = children_cpu_time(process_of(call->self));
    else if (who == RUSAGE_THREAD)
        used.user = time_read(call->self, CLOCK_THREAD_CPUTIME_ID);
    else
        used = read_cpu_time(call->self);
    cpu_time_show(used, (struct rusage *)call->args[1]);
    return 0;
}

static long sysinfo_call(struct call *call)
{
    const long result = call_make(call);
    struct sysinfo *info = (struct sysinfo *)call->args[0];
    if (result == 0) {
        info->uptime = (long)(clock_read(CLOCK_BOOTTIME) / SECOND);
        memset(info->loads, 0, sizeof info->loads); /* as in /proc/loadavg */
    }
    return result;
}

/* A sanitizer's housekeeping thread has none of the target's code on its stack. */
static bool is_sanitizer_thread(const struct call *call)
{
    return patch_is_sanitizer(call->caller->pc) &&
           call->step.site == module_site(module_at(call->caller->pc), call->caller->pc) &&
           call->self->index != 0 && call->self->role != ROLE_CARRIER;
}

static long sleep_until(struct call *call, clockid_t clock, bool absolute, long request,
                        long remain)
{
    const struct timespec *time = (const struct timespec *)request;
    if (is_wild(time) || !timespec_is_valid(time) || !clock_is_known(clock) ||
        clock == CLOCK_THREAD_CPUTIME_ID)
        return call_make(call);
    call_locate(call, OP_SLEEP);
    if (is_sanitizer_thread(call)) {
        lifetime_release_thread(call->self);
        call->released = true;
        return KERNEL(call->number, call->args[0], call->args[1], call->args[2], call->args[3]);
    }
    struct wait wait = {.step = call->step,
                        .deadline = clock_deadline(clock, absolute, from_timespec(time)),
                        .interruption = INTERRUPT_ALWAYS,
                        .hidden = patch_is_sanitizer(call->caller->pc)};
    /* Linux lets a sleep overrun by 50 microseconds, and even sleep(0) takes that long. */
    if (wait.deadline == now())
        wait.deadline += 50 * MICROSECOND;
    for (;;) {
        const enum wait_outcome outcome = wait_block(call->self, &wait);
        if (outcome == WAIT_TIMED_OUT)
            return 0;
        if (outcome == WAIT_INTERRUPTED)
            break;
    }
    if (!absolute && is_wild_option(remain))
        return -EFAULT;
    if (remain && !absolute)
        *(struct timespec *)remain =
            to_timespec(least(time_until(wait.deadline), from_timespec(time)));
    return -EINTR;
}

static long nanosleep_call(struct call *call)
{
    return sleep_until(call, CLOCK_MONOTONIC, false, call->args[0], call->args[1]);
}

static long clock_nanosleep_call(struct call *call)
{
    return sleep_until(call, (clockid_t)call->args[0], call->args[1] & TIMER_ABSTIME, call->args[2],
                       call->args[3]);
}

static long yield_call(struct call *call)
{
    schedule_give_way(call->self, YIELD_NANOSECONDS);
    return 0;
}

#define READS_CLOCK (CALL_SHAREABLE | CALL_POINTS)

SYSCALLS(time_calls) = {
    SYSCALL(clock_gettime, clock_gettime_call, OP_CLOCK, READS_CLOCK, UNDO(NOTHING)),
    SYSCALL(gettimeofday, gettimeofday_call, OP_CLOCK, READS_CLOCK, UNDO(NOTHING)),
    SYSCALL(time, time_call, OP_CLOCK, READS_CLOCK, UNDO(NOTHING)),
    SYSCALL(times, times_call, OP_CLOCK, CALL_SHAREABLE, UNDO(NOTHING)),
    SYSCALL(getrusage, getrusage_call, OP_CLOCK, CALL_SHAREABLE, UNDO(NOTHING)),
    SYSCALL(sysinfo, sysinfo_call, OP_CLOCK, CALL_SHAREABLE, UNDO(NOTHING)),
    SYSCALL(clock_getres, NULL, OP_NONE, CALL_SHAREABLE, UNDO(NOTHING)),
    SYSCALL(nanosleep, nanosleep_call, OP_SLEEP, CALL_POINTS | CALL_FROM_SANITIZER, UNDO(NOTHING)),
    SYSCALL(clock_nanosleep, clock_nanosleep_call, OP_SLEEP, CALL_POINTS, UNDO(NOTHING)),
    SYSCALL(sched_yield, yield_call, OP_YIELD, CALL_SHAREABLE | CALL_POINTS | CALL_FROM_SANITIZER,
            UNDO(NOTHING)),
};

/* libc reaches these through the vDSO, with no system call to patch. */

EXPORTED int wrap_gettimeofday(struct timeval *time, void *zone) __asm__("gettimeofday");
int wrap_gettimeofday(struct timeval *time, void *zone)
{
    return (int)call_as_libc(SYS_gettimeofday, (long)time, (long)zone, 0, &CALLER());
}

EXPORTED time_t wrap_time(time_t *seconds) __asm__("time");
time_t wrap_time(time_t *seconds)
{
    return call_as_libc(SYS_time, (long)seconds, 0, 0, &CALLER());
}
