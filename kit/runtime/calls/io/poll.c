/* poll, select and epoll. Each asks the kernel without waiting, and waits in the scheduler. */
#include "held.h"
#include "outside.h"
#include "runtime/base/text.h"
#include "runtime/core/access.h"
#include "runtime/core/begin.h"
#include "runtime/core/clock.h"
#include "runtime/core/signals.h"
#include "runtime/core/turn.h"
#include "runtime/core/wait.h"
#include "timer_descriptors.h"

#include <poll.h>
#include <sys/select.h>

enum { MAX_SELECT = 1 << 20, SETS = 3 };

/* Linux reads what a call asks for once, so another thread cannot add to it while the call sleeps.
 * The copy is on the stack, which may be a fiber's; a larger request is read where it is. */
union request {
    struct pollfd polled[SETS * sizeof(fd_set) / sizeof(struct pollfd)];
    fd_set selected[SETS];
};

enum attempt {
    ATTEMPT_LOOK,  /* changes nothing that the target would notice */
    ATTEMPT_EARLY, /* writes the results if there are any */
    ATTEMPT_LAST
};

struct polling {
    struct wait wait;
    long args[6];
    /* Makes the call with no timeout. */
    long (*attempt)(const struct polling *polling, enum attempt attempt);
    /* Asks `test` about each descriptor, with poll's events for it, until it says yes. */
    bool (*any)(const struct polling *polling, bool (*test)(int fd, short events));
    held_test *includes;
    /* If set: points `args` at a copy of the request, and later gives the target its results. */
    void (*copy_in)(long args[6], union request *copy);
    void (*copy_out)(const long args[6], const long given[6], long result);
    const struct held *held;
    uint32_t outside_version;
};

static bool is_outside(int fd, short events)
{
    (void)events;
    return outside_can_wake_fd(fd);
}

static void ask_if_outside(struct polling *polling)
{
    polling->wait.outside = world->any_outside && polling->any(polling, is_outside);
    polling->outside_version = outside_version();
}

/* The kernel sleeps on the files that the numbers meant at first, and goes by the numbers when it
 * wakes. */
static bool is_ready(struct wait *wait)
{
    struct polling *polling = (struct polling *)wait;
    if (polling->outside_version != outside_version())
        ask_if_outside(polling);
    if (held_has_moved(polling->held) && !polling->any(polling, descriptor_is_ready))
        return false;
    return polling->attempt(polling, ATTEMPT_LOOK) != 0;
}

static long wait_for(struct call *call, struct polling *polling, uint64_t timeout, long mask)
{
    struct thread *self = call->self;
    const uint64_t deadline = clock_deadline(CLOCK_MONOTONIC, false, timeout);
    timer_descriptors_pay();
    union request request;
    memcpy(polling->args, call->args, sizeof polling->args);
    polling->wait =
        (struct wait){.step = call->step,
                      .deadline = deadline,
                      .queue = &world->watching,
                      .key = CHANNEL_DESCRIPTORS,
                      .ready = is_ready,
                      .interruption = call->row->operation == OP_EPOLL ? INTERRUPT_EVEN_UNHANDLED
                                                                       : INTERRUPT_ALWAYS,
                      .mask = (const uint64_t *)mask};
    long result = 0;
    for (;;) {
        runtime_mask(self); /* a pending signal must not fail a call that does not wait */
        result = polling->attempt(polling, deadline <= now() ? ATTEMPT_LAST : ATTEMPT_EARLY);
        if (result != 0 || deadline <= now())
            break;
        if (!polling->held && polling->copy_in)
            polling->copy_in(polling->args, &request);
        polling->held =
            held_take(&(struct call){.row = call->row, .args = polling->args}, polling->includes);
        ask_if_outside(polling);
        if (wait_block(self, &polling->wait) == WAIT_INTERRUPTED) {
            result = -EINTR;
            break;
        }
    }
    if (polling->held && polling->copy_out)
        polling->copy_out(polling->args, call->args, result);
    if (result == 0 && timeout == 0) {
        if (mask && !call->row->descriptor && signals_take(self, *(const uint64_t *)mask, false))
            return -EINTR;
        spin_look(self, call->step.site, LOOK_NANOSECONDS);
    }
    return result;
}

/* Whether the kernel refuses the call for its signal mask. */
static bool is_bad_mask(long mask, long size)
{
    return mask && (is_wild((const void *)mask) || size != sizeof(uint64_t));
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
    if (limit && is_wild(limit))
        return -EFAULT;
    if (limit && !timespec_is_valid(limit))
        return -EINVAL;
    const long result = wait_for(call, polling, limit ? from_timespec(limit) : TIME_NEVER, mask);
    if (limit && update && polling->wait.deadline != TIME_NEVER)
        *limit = to_timespec(time_until(polling->wait.deadline));
    return result;
}

static long attempt_poll(const struct polling *polling, enum attempt attempt)
{
    (void)attempt;
    return KERNEL(SYS_poll, polling->args[0], polling->args[1], 0);
}

static bool any_polled(const struct polling *polling, bool (*test)(int fd, short events))
{
    const struct pollfd *requests = (const struct pollfd *)polling->args[0];
    for (size_t i = 0; i < (uint32_t)polling->args[1]; i++)
        if (test(held_descriptor(polling->held, requests[i].fd), requests[i].events))
            return true;
    return false;
}

static bool is_polled(const long args[6], int fd)
{
    for (size_t i = 0; i < (uint32_t)args[1]; i++)
        if (((const struct pollfd *)args[0])[i].fd == fd)
            return true;
    return false;
}

static void copy_polled_in(long args[6], union request *copy)
{
    const size_t count = (uint32_t)args[1];
    if (count > 0 && count <= COUNT_OF(copy->polled))
        args[0] = (long)memcpy(copy->polled, (const void *)args[0], count * sizeof *copy->polled);
}

static void copy_polled_out(const long args[6], const long given[6], long result)
{
    for (size_t i = 0; args[0] != given[0] && i < (uint32_t)args[1]; i++)
        ((struct pollfd *)given[0])[i].revents =
            (short)(result > 0 ? ((const struct pollfd *)args[0])[i].revents : 0);
}

static long poll_call(struct call *call)
{
    struct polling polling = {.attempt = attempt_poll,
                              .any = any_polled,
                              .includes = is_polled,
                              .copy_in = copy_polled_in,
                              .copy_out = copy_polled_out};
    if (call->number == SYS_ppoll)
        return is_bad_mask(call->args[3], call->args[4])
                   ? call_make(call)
                   : wait_with_timespec(call, &polling, call->args[2], call->args[3], true);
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
    const uint64_t count = least((uint32_t)given, descriptor_table_size());
    if (count > MAX_SELECT)
        run_abandon("the target selects among more than %d descriptors; give it less work",
                    MAX_SELECT);
    return (long)count;
}

static size_t set_size(long count)
{
    return (size_t)(count + 63) / 64 * 8;
}

static long attempt_select(const struct polling *polling, enum attempt attempt)
{
    const long *args = polling->args;
    static unsigned char copies[SETS][MAX_SELECT / 8];
    const long count = args[0];
    long sets[SETS] = {args[1], args[2], args[3]};
    for (size_t i = 0; i < SETS && attempt != ATTEMPT_LAST && count > 0; i++)
        if (!is_wild((const void *)sets[i]))
            sets[i] = (long)memcpy(copies[i], (const void *)sets[i], set_size(count));
    const long ready = KERNEL(SYS_select, count, sets[0], sets[1], sets[2], &(struct timeval){0});
    for (size_t i = 0; i < SETS && attempt == ATTEMPT_EARLY && ready > 0; i++)
        if (sets[i])
            memcpy((void *)args[i + 1], copies[i], set_size(count));
    return ready;
}

static short selected_events(const long args[6], int fd)
{
    static const short events[SETS] = {POLLIN, POLLOUT, POLLPRI};
    short wanted = 0;
    for (size_t i = 0; i < SETS && fd < (int)args[0]; i++)
        if (args[i + 1] && (((const unsigned char *)args[i + 1])[fd / 8] >> fd % 8 & 1))
            wanted = (short)(wanted | events[i]);
    return wanted;
}

static bool any_selected(const struct polling *polling, bool (*test)(int fd, short events))
{
    for (int fd = 0; fd < (int)polling->args[0]; fd++) {
        const short events = selected_events(polling->args, fd);
        if (events && test(held_descriptor(polling->held, fd), events))
            return true;
    }
    return false;
}

static bool is_selected(const long args[6], int fd)
{
    return selected_events(args, fd) != 0;
}

static void copy_selected_in(long args[6], union request *copy)
{
    for (size_t i = 0; i < SETS && args[0] > 0 && args[0] <= FD_SETSIZE; i++)
        if (args[i + 1])
            args[i + 1] =
                (long)memcpy(&copy->selected[i], (const void *)args[i + 1], set_size(args[0]));
}

static void copy_selected_out(const long args[6], const long given[6], long result)
{
    for (size_t i = 1; i <= SETS && result >= 0; i++)
        if (args[i] != given[i])
            memcpy((void *)given[i], (const void *)args[i], set_size(args[0]));
}

static long select_call(struct call *call)
{
    struct polling polling = {.attempt = attempt_select,
                              .any = any_selected,
                              .includes = is_selected,
                              .copy_in = copy_selected_in,
                              .copy_out = copy_selected_out};
    call->args[0] = select_count(call->args[0]);
    if (call->number == SYS_pselect6) {
        const long *mask = (const long *)call->args[5];
        if (mask && (is_wild(mask) || is_bad_mask(mask[0], mask[1])))
            return call_make(call);
        return wait_with_timespec(call, &polling, call->args[4], mask ? *mask : 0, true);
    }
    struct timeval *limit = (struct timeval *)call->args[4];
    if (limit && is_wild(limit))
        return -EFAULT;
    if (limit && (limit->tv_sec < 0 || limit->tv_usec < 0))
        return -EINVAL;
    struct timespec time = to_timespec(limit ? from_timeval(limit) : 0);
    const long result = wait_with_timespec(call, &polling, limit ? (long)&time : 0, 0, true);
    if (limit)
        *limit = to_timeval(from_timespec(&time));
    return result;
}

static bool any_watched(const struct polling *polling, bool (*test)(int fd, short events))
{
    return test(held_descriptor(polling->held, (int)polling->args[0]), POLLIN);
}

static long attempt_epoll(const struct polling *polling, enum attempt attempt)
{
    const long *args = polling->args;
    return attempt == ATTEMPT_LOOK
               ? any_watched(polling, descriptor_is_ready)
               : KERNEL(SYS_epoll_wait, held_descriptor(polling->held, (int)args[0]), args[1],
                        args[2], 0);
}

static long epoll_call(struct call *call)
{
    struct polling polling = {.attempt = attempt_epoll, .any = any_watched};
    const long mask = call->number == SYS_epoll_wait ? 0 : call->args[4];
    if (is_bad_mask(mask, call->args[5]))
        return call_make(call);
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
