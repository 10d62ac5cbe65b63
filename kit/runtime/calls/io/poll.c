/* poll, select and epoll. Each asks the kernel without waiting, and waits in the scheduler. */
#include "descriptor.h"
#include "runtime/base/text.h"
#include "runtime/core/access.h"
#include "runtime/core/begin.h"
#include "runtime/core/clock.h"
#include "runtime/core/signals.h"
#include "runtime/core/timers.h"
#include "runtime/core/turn.h"
#include "runtime/core/wait.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/select.h>

enum { MAX_SELECT = 1 << 20, SETS = 3 };

enum attempt {
    ATTEMPT_LOOK,  /* changes nothing that the target would notice */
    ATTEMPT_EARLY, /* writes the results if there are any */
    ATTEMPT_LAST
};

struct polling {
    struct wait wait;
    const long *args;
    /* Makes the call with no timeout. */
    long (*attempt)(const long *args, enum attempt attempt);
    bool (*is_outside)(const long *args);
};

static bool is_ready(struct wait *wait)
{
    const struct polling *polling = (const struct polling *)wait;
    return polling->attempt(polling->args, ATTEMPT_LOOK) != 0;
}

static long wait_for(struct call *call, struct polling *polling, uint64_t timeout, long mask)
{
    struct thread *self = call->self;
    const uint64_t deadline = clock_deadline(CLOCK_MONOTONIC, false, timeout);
    timers_pay_descriptors();
    polling->args = call->args;
    polling->wait = (struct wait){.step = call->step,
                                  .deadline = deadline,
                                  .queue = &world->watching,
                                  .key = CHANNEL_DESCRIPTORS,
                                  .ready = is_ready,
                                  .interruption = INTERRUPT_ALWAYS,
                                  .mask = (const uint64_t *)mask};
    long result = 0;
    for (;;) {
        runtime_mask(self); /* a pending signal must not fail a call that does not wait */
        result = polling->attempt(call->args, deadline <= now() ? ATTEMPT_LAST : ATTEMPT_EARLY);
        if (result != 0 || deadline <= now())
            break;
        polling->wait.outside = world->any_outside && polling->is_outside(call->args);
        if (wait_block(self, &polling->wait) == WAIT_INTERRUPTED)
            return -EINTR;
    }
    if (result == 0 && timeout == 0) {
        if (mask && signals_take(self, *(const uint64_t *)mask, false))
            return -EINTR;
        spin_look(self, call->step.site, LOOK_NANOSECONDS);
    }
    return result;
}

static uint64_t from_milliseconds(long argument)
{
    return (int)argument < 0 ? TIME_NEVER : (uint64_t)(int)argument * MILLISECOND;
}

/* `update` is for the calls that write back the time that is left. */
static long wait_with_timespec(struct call *call, struct polling *polling, long address, long mask,
                               bool update)
{
    struct timespec *limit = (struct timespec *)address;
    if (limit && !timespec_is_valid(limit))
        return -EINVAL;
    const long result = wait_for(call, polling, limit ? from_timespec(limit) : TIME_NEVER, mask);
    if (limit && update && polling->wait.deadline != TIME_NEVER)
        *limit = to_timespec(time_until(polling->wait.deadline));
    return result;
}

static long attempt_poll(const long *args, enum attempt attempt)
{
    (void)attempt;
    return KERNEL(SYS_poll, args[0], args[1], 0);
}

static bool poll_is_outside(const long *args)
{
    for (size_t i = 0; i < (uint32_t)args[1]; i++)
        if (descriptor_is_outside(((const struct pollfd *)args[0])[i].fd))
            return true;
    return false;
}

static long poll_call(struct call *call)
{
    struct polling polling = {.attempt = attempt_poll, .is_outside = poll_is_outside};
    if (call->number == SYS_ppoll)
        return wait_with_timespec(call, &polling, call->args[2], call->args[3], true);
    if ((int)call->args[2] != 0)
        run_begin(call->self);
    call_locate(call, OP_POLL);
    return wait_for(call, &polling, from_milliseconds(call->args[2]), 0);
}

/* The kernel reads no more of a set than its table of descriptors has entries, so a program may
 * give its limit on open files with a set of the usual size. */
static long select_count(long given)
{
    if ((int)given <= FD_SETSIZE)
        return (int)given;
    char status[512];
    text_read_file("/proc/self/status", status, sizeof status);
    const char *size = text_find(status, "\nFDSize:\t");
    return (long)least(least((uint32_t)given, MAX_SELECT),
                       size ? text_number(&size, 10) : MAX_SELECT);
}

static long attempt_select(const long *args, enum attempt attempt)
{
    static unsigned char copies[SETS][MAX_SELECT / 8];
    const long count = args[0];
    long sets[SETS] = {args[1], args[2], args[3]};
    for (size_t i = 0; i < SETS && attempt != ATTEMPT_LAST && count > 0; i++)
        if (!is_wild((const void *)sets[i]))
            sets[i] = (long)memcpy(copies[i], (const void *)sets[i], (size_t)(count + 63) / 64 * 8);
    const long ready = KERNEL(SYS_select, count, sets[0], sets[1], sets[2], &(struct timeval){0});
    for (size_t i = 0; i < SETS && attempt == ATTEMPT_EARLY && ready > 0; i++)
        if (sets[i])
            memcpy((void *)args[i + 1], copies[i], (size_t)(count + 63) / 64 * 8);
    return ready;
}

static bool select_is_outside(const long *args)
{
    for (int fd = 0; fd < (int)args[0]; fd++)
        for (size_t i = 1; i <= SETS; i++)
            if (args[i] && (((const unsigned char *)args[i])[fd / 8] >> fd % 8 & 1) &&
                descriptor_is_outside(fd))
                return true;
    return false;
}

static long select_call(struct call *call)
{
    struct polling polling = {.attempt = attempt_select, .is_outside = select_is_outside};
    call->args[0] = select_count(call->args[0]);
    if (call->number == SYS_pselect6) {
        const long *mask = (const long *)call->args[5];
        return wait_with_timespec(call, &polling, call->args[4], mask ? *mask : 0, true);
    }
    struct timeval *limit = (struct timeval *)call->args[4];
    if (limit && (limit->tv_sec < 0 || limit->tv_usec < 0))
        return -EINVAL;
    struct timespec time = to_timespec(limit ? from_timeval(limit) : 0);
    const long result = wait_with_timespec(call, &polling, limit ? (long)&time : 0, 0, true);
    if (limit)
        *limit = to_timeval(from_timespec(&time));
    return result;
}

static long attempt_epoll(const long *args, enum attempt attempt)
{
    if (attempt != ATTEMPT_LOOK)
        return KERNEL(SYS_epoll_wait, args[0], args[1], args[2], 0);
    return descriptor_is_ready((int)args[0], POLLIN);
}

static bool epoll_is_outside(const long *args)
{
    static char info[1 << 16];
    char path[40];
    text_format(path, sizeof path, "/proc/self/fdinfo/%d", (int)args[0]);
    if (text_read_file(path, info, sizeof info) == sizeof info - 1)
        return true;
    for (const char *at = info; (at = text_find(at, "tfd:"));) {
        while (*at == ' ')
            at++;
        if (descriptor_is_outside((int)text_number(&at, 10)))
            return true;
    }
    return false;
}

static long epoll_call(struct call *call)
{
    struct polling polling = {.attempt = attempt_epoll, .is_outside = epoll_is_outside};
    const long mask = call->number == SYS_epoll_wait ? 0 : call->args[4];
    if (call->number == SYS_epoll_pwait2)
        return wait_with_timespec(call, &polling, call->args[3], mask, false);
    return wait_for(call, &polling, from_milliseconds(call->args[3]), mask);
}

#define POLLS (CALL_POINTS | CALL_WAITS)

SYSCALLS(poll_calls) = {
    SYSCALL(poll, poll_call, OP_POLL, POLLS | CALL_SHAREABLE, UNDO(NOTHING)),
    SYSCALL(ppoll, poll_call, OP_POLL, POLLS, UNDO(NOTHING)),
    SYSCALL(select, select_call, OP_POLL, POLLS, UNDO(NOTHING)),
    SYSCALL(pselect6, select_call, OP_POLL, POLLS, UNDO(NOTHING)),
    SYSCALL(epoll_wait, epoll_call, OP_EPOLL, POLLS, ON(0), UNDO(NOTHING)),
    SYSCALL(epoll_pwait, epoll_call, OP_EPOLL, POLLS, ON(0), UNDO(NOTHING)),
    SYSCALL(epoll_pwait2, epoll_call, OP_EPOLL, POLLS, ON(0)),
};
