/* alarm, interval timers, POSIX timers and timer descriptors. */
#include "runtime/calls/table.h"
#include "runtime/core/begin.h"
#include "runtime/core/clock.h"
#include "runtime/core/timers.h"
#include "runtime/core/wait.h"
#include "timer_descriptors.h"

#include <signal.h>
#include <sys/time.h>
#include <sys/timerfd.h>

static uint64_t remaining(const struct timer *timer)
{
    return !timer || !timer_is_running(timer) ? 0 : timer_time_left(timer) + 1;
}

static void set_timer(struct call *call, struct timer *timer, bool absolute, uint64_t value,
                      uint64_t interval)
{
    timer_arm(timer, value ? clock_deadline(timer->clock, absolute, value) : TIME_NEVER, interval);
    const uint64_t reading = absolute && value ? clock_read(timer->clock) : 0;
    timer->late = reading - least(reading, value);
    timer->overrun = timer->next_overrun = 0;
    timer->has_expired = false;
    /* Its handler may be what ends a spin. */
    if (value && timer->signal)
        run_become_concurrent(call->self);
}

static struct timer *interval_timer(int which)
{
    static const int signals[] = {SIGALRM, SIGVTALRM, SIGPROF};
    struct timer *timer = timer_find(TIMER_INTERVAL, which);
    if (!timer && (unsigned)which < COUNT_OF(signals)) {
        timer = timer_new(TIMER_INTERVAL, which);
        timer->signal = signals[which];
        if (which != ITIMER_REAL)
            timer_count_cpu(timer, CLOCK_PROCESS_CPUTIME_ID);
    }
    return timer;
}

static long alarm_call(struct call *call)
{
    struct timer *timer = interval_timer(ITIMER_REAL);
    if (!timer)
        return 0;
    const uint64_t left = remaining(timer);
    set_timer(call, timer, false, (uint32_t)call->args[0] * SECOND, 0);
    return left && left < SECOND ? 1 : (long)((left + SECOND / 2) / SECOND);
}

static void get_interval(const struct timer *timer, long address)
{
    const uint64_t left = remaining(timer);
    if (address)
        *(struct itimerval *)address =
            (struct itimerval){to_timeval(timer->interval),
                               to_timeval(left && left < MICROSECOND ? MICROSECOND : left)};
}

static long getitimer_call(struct call *call)
{
    const struct timer *timer = interval_timer((int)call->args[0]);
    if (!timer || is_wild((const void *)call->args[1]))
        return call_make(call);
    get_interval(timer, call->args[1]);
    return 0;
}

static bool timeval_is_valid(const struct timeval *time)
{
    return time->tv_sec >= 0 && (uint64_t)time->tv_usec < SECOND / MICROSECOND;
}

static long setitimer_call(struct call *call)
{
    if (is_wild_option(call->args[1]) || is_wild_option(call->args[2]))
        return -EFAULT;
    const struct itimerval wanted =
        call->args[1] ? *(const struct itimerval *)call->args[1] : (struct itimerval){0};
    struct timer *timer = interval_timer((int)call->args[0]);
    if (!timer || !timeval_is_valid(&wanted.it_value) || !timeval_is_valid(&wanted.it_interval))
        return -EINVAL;
    get_interval(timer, call->args[2]);
    const uint64_t value = from_timeval(&wanted.it_value);
    set_timer(call, timer, false, value, value ? from_timeval(&wanted.it_interval) : 0);
    return 0;
}

/* The kernel checks the arguments and gives out the id. Its timer is never armed. */
static long timer_create_call(struct call *call)
{
    const long result = call_make(call);
    if (result != 0)
        return result;
    const int id = *(const int *)call->args[2];
    struct timer *timer = timer_new(TIMER_POSIX, id);
    const struct sigevent *event = (const struct sigevent *)call->args[1];
    timer->clock = (clockid_t)call->args[0];
    if (clock_counts_cpu(timer->clock))
        timer_count_cpu(timer, timer->clock);
    timer->signal = !event ? SIGALRM : event->sigev_notify == SIGEV_NONE ? 0 : event->sigev_signo;
    timer->value = event ? (uintptr_t)event->sigev_value.sival_ptr : (uint64_t)id;
    if (event && (event->sigev_notify & SIGEV_THREAD_ID))
        timer->tid = event->_sigev_un._tid;
    return 0;
}

static struct timer *timer_of(const struct call *call)
{
    const bool descriptor =
        call->number == SYS_timerfd_settime || call->number == SYS_timerfd_gettime;
    return descriptor ? timer_of_descriptor((int)call->args[0])
                      : timer_find(TIMER_POSIX, (int)call->args[0]);
}

static void get_specification(const struct timer *timer, long address)
{
    if (address)
        *(struct itimerspec *)address =
            (struct itimerspec){to_timespec(timer->interval), to_timespec(remaining(timer))};
}

static long gettime_call(struct call *call)
{
    const struct timer *timer = timer_of(call);
    if (!timer)
        return call_make(call);
    if (is_wild((const void *)call->args[1]))
        return -EFAULT;
    get_specification(timer, call->args[1]);
    return 0;
}

static long settime_call(struct call *call)
{
    struct timer *timer = timer_of(call);
    if (!timer)
        return call_make(call);
    const bool descriptor = timer->kind == TIMER_DESCRIPTOR;
    if (is_wild((const void *)call->args[2]))
        return descriptor || call->args[2] ? -EFAULT : -EINVAL;
    if (descriptor && ((int)call->args[1] & ~(TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET)))
        return -EINVAL;
    const struct itimerspec wanted = *(const struct itimerspec *)call->args[2];
    if (!timespec_is_valid(&wanted.it_value) || !timespec_is_valid(&wanted.it_interval))
        return -EINVAL;
    if (is_wild_option(call->args[3]))
        return -EFAULT;
    get_specification(timer, call->args[3]);
    if (descriptor)
        timer_descriptors_reset(timer, (int)call->args[0]);
    set_timer(call, timer, call->args[1] & TIMER_ABSTIME, from_timespec(&wanted.it_value),
              descriptor || from_timespec(&wanted.it_value) ? from_timespec(&wanted.it_interval)
                                                            : 0);
    clock_advance(call->self, 0);
    return 0;
}

static long getoverrun_call(struct call *call)
{
    struct timer *timer = timer_of(call);
    return timer ? timer_overrun(timer) : call_make(call);
}

static long timer_delete_call(struct call *call)
{
    struct timer *timer = timer_of(call);
    if (timer)
        timer_discard(timer);
    return call_make(call);
}

static long timerfd_create_call(struct call *call)
{
    const long fd = call_make(call);
    if (fd >= 0)
        timer_descriptors_create((int)fd)->clock = (clockid_t)call->args[0];
    return fd;
}

SYSCALLS(timer_calls) = {
    SYSCALL(alarm, alarm_call, OP_CLOCK, CALL_POINTS),
    SYSCALL(getitimer, getitimer_call, OP_CLOCK, 0),
    SYSCALL(setitimer, setitimer_call, OP_CLOCK, CALL_POINTS),
    SYSCALL(timer_create, timer_create_call, OP_NONE, 0, FAILS("timer", EAGAIN)),
    SYSCALL(timer_gettime, gettime_call, OP_CLOCK, 0),
    SYSCALL(timer_settime, settime_call, OP_CLOCK, CALL_POINTS),
    SYSCALL(timer_getoverrun, getoverrun_call, OP_NONE, 0),
    SYSCALL(timer_delete, timer_delete_call, OP_CLOCK, CALL_POINTS),
    SYSCALL(timerfd_create, timerfd_create_call, OP_NONE, CALL_MAKES_DESCRIPTOR,
            FAILS("timer", EMFILE)),
    SYSCALL(timerfd_gettime, gettime_call, OP_CLOCK, 0),
    SYSCALL(timerfd_settime, settime_call, OP_WRITE, CALL_POINTS, ON(0)),
};
