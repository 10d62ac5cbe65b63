/* poll, select and epoll. Each asks the kernel without waiting, and waits in the scheduler. */
#include "held.h"
#include "outside.h"
#include "runtime/base/text.h"
#include "runtime/calls/scratch.h"
#include "runtime/calls/stand_in.h"
#include "runtime/core/access.h"
#include "runtime/core/begin.h"
#include "runtime/core/clock.h"
#include "runtime/core/injection.h"
#include "runtime/core/signals.h"
#include "runtime/core/turn.h"
#include "runtime/core/wait.h"
#include "tcp_delays.h"
#include "timer_descriptors.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

enum { MAX_SELECT = 1 << 20, SETS = 3 };

/* Linux reads what a call asks for once, so another thread cannot add to it while the call sleeps.
 * A copy of this size is on the stack, which may be a fiber's; a larger one is in scratch. */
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
    void (*copy_in)(struct polling *polling, union request *small);
    void (*copy_out)(const long args[6], const long given[6], long result);
    /* Starts a stand-in if the wait needs one now. */
    void (*stand_in_if_needed)(struct polling *polling);

    struct thread *thread;
    void *large_copy;
    const struct held *held;
    uint32_t outside_version;
    struct stand_in *stand_in;
    long result; /* of the stand-in's call, if that found anything */
};

/* Whether a member has used EPOLLEXCLUSIVE. */
static RUN_STATE(bool, any_exclusive);

static void *room_for_copy(struct polling *polling, union request *small, size_t size)
{
    return size <= sizeof *small ? small : (polling->large_copy = scratch_take(size));
}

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

static bool is_ready(struct wait *wait)
{
    struct polling *polling = (struct polling *)wait;
    if (polling->outside_version != outside_version())
        ask_if_outside(polling);
    if (record_of(polling->thread)->state == THREAD_BLOCKED)
        polling->stand_in_if_needed(polling);
    if (polling->stand_in && polling->copy_in) {
        signals_note_real_poll(polling->thread, true);
        return stand_in_is_done(polling->stand_in);
    }
    return polling->attempt(polling, ATTEMPT_LOOK) != 0;
}

/* An epoll set drops a signalfd's event when it is polled by one who cannot see the signal: a
 * stand-in, or another process. Setting the mask of any signalfd has the kernel look at them all
 * again. */
static void stir_signal_descriptors(void)
{
    const uint64_t none = 0;
    const long fd = KERNEL(SYS_signalfd4, -1, &none, sizeof none, 0);
    KERNEL(SYS_signalfd4, fd, &none, sizeof none, 0);
    KERNEL(SYS_close, fd);
}

static bool end_stand_in(struct wait *wait, bool signalled)
{
    (void)signalled;
    struct polling *polling = (struct polling *)wait;
    signals_note_real_poll(polling->thread, false);
    const bool may_have_dropped =
        polling->stand_in && !polling->copy_in && polling->thread->signalled;
    const long result = polling->stand_in ? stand_in_end(&polling->stand_in) : 0;
    if (may_have_dropped)
        stir_signal_descriptors();
    polling->result = result > 0 ? result : 0;
    return result > 0;
}

static bool note_channel(int fd, short events)
{
    (void)events;
    const struct descriptor descriptor = descriptor_inspect(fd);
    const uint64_t channel = descriptor_channel(&descriptor);
    if (channel != CHANNEL_DESCRIPTORS)
        wait_note_poller(this_thread, channel);
    return channel != CHANNEL_DESCRIPTORS;
}

static long wait_for(struct call *call, struct polling *polling, uint64_t timeout, long mask)
{
    struct thread *self = call->self;
    const uint64_t deadline = clock_deadline(CLOCK_MONOTONIC, false, timeout);
    timer_descriptors_pay();
    union request request;
    polling->thread = self;
    memcpy(polling->args, call->args, sizeof polling->args);
    polling->wait =
        (struct wait){.step = call->step,
                      .deadline = deadline,
                      .queue = &world->watching,
                      .key = CHANNEL_DESCRIPTORS,
                      .ready = is_ready,
                      .leaving = end_stand_in,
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
            polling->copy_in(polling, &request);
        polling->held =
            held_take(&(struct call){.row = call->row, .args = polling->args}, polling->includes);
        ask_if_outside(polling);
        if (wait_wants_pollers() && call->row->operation == OP_POLL)
            polling->any(polling, note_channel);
        polling->stand_in_if_needed(polling);
        result = wait_block(self, &polling->wait) == WAIT_INTERRUPTED ? -EINTR : polling->result;
        if (result != 0)
            break;
    }
    if (polling->held && polling->copy_out)
        polling->copy_out(polling->args, call->args, result);
    if (polling->large_copy) {
        held_release(self); /* which would read it */
        scratch_give_back(polling->large_copy);
    }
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

static void copy_polled_in(struct polling *polling, union request *small)
{
    const size_t size = (uint32_t)polling->args[1] * sizeof(struct pollfd);
    polling->args[0] =
        (long)memcpy(room_for_copy(polling, small, size), (const void *)polling->args[0], size);
}

static bool await_acknowledgement(int fd, short events)
{
    (void)events;
    tcp_delays_await_acknowledgement(fd);
    return false;
}

/* The kernel sleeps on the files that the numbers meant at first, wakes at any news of those, and
 * then goes by the numbers. So the closing of one calls for a real sleeper. */
static void sleep_if_closing(struct polling *polling, long number, const long args[6])
{
    if (polling->stand_in || !held_has_moved(polling->held))
        return;
    polling->any(polling, await_acknowledgement);
    polling->stand_in = stand_in_start(polling->thread, number, args);
}

static void poll_if_closing(struct polling *polling)
{
    sleep_if_closing(polling, SYS_poll, (const long[6]){polling->args[0], polling->args[1], -1});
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
                              .copy_out = copy_polled_out,
                              .stand_in_if_needed = poll_if_closing};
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

static void copy_selected_in(struct polling *polling, union request *small)
{
    long *args = polling->args;
    const size_t size = set_size(args[0]);
    char *copy = room_for_copy(polling, small, SETS * size);
    for (size_t i = 0; i < SETS; i++)
        if (args[i + 1])
            args[i + 1] = (long)memcpy(copy + i * size, (const void *)args[i + 1], size);
}

static void select_if_closing(struct polling *polling)
{
    const long *args = polling->args;
    sleep_if_closing(polling, SYS_select, (const long[6]){args[0], args[1], args[2], args[3]});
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
                              .copy_out = copy_selected_out,
                              .stand_in_if_needed = select_if_closing};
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

static long ask_epoll(const struct polling *polling, enum attempt attempt)
{
    const long *args = polling->args;
    return attempt == ATTEMPT_LOOK
               ? any_watched(polling, descriptor_is_ready)
               : KERNEL(SYS_epoll_wait, held_descriptor(polling->held, (int)args[0]), args[1],
                        args[2], 0);
}

static long attempt_epoll(const struct polling *polling, enum attempt attempt)
{
    /* Another process's stand-in drops the event again if this thread is preempted in between. */
    enum { MOST_STIRS = 3 };
    bool *has_news = signals_epoll_news(process_of(polling->thread));
    if (!*has_news)
        return ask_epoll(polling, attempt);
    long result = 0;
    for (int stirs = 0; stirs < MOST_STIRS && result == 0; stirs++) {
        stir_signal_descriptors();
        result = ask_epoll(polling, attempt);
    }
    /* Once the events have been taken, a stir would make a second edge. */
    *has_news = attempt == ATTEMPT_LOOK && result;
    return result;
}

/* An exclusive event goes no further than the first set in which the kernel has a sleeper. With
 * nowhere to put events, the stand-in takes none. But it would drop one that only its waiter can
 * see, so that waiter does without, like one that has yet to fall asleep. */
static void sleep_if_exclusive(struct polling *polling)
{
    if (!*any_exclusive)
        return;
    if (polling->stand_in && stand_in_is_done(polling->stand_in))
        stand_in_end(&polling->stand_in);
    if (!polling->stand_in && !any_watched(polling, descriptor_is_ready) &&
        !signals_only_it_can_read(polling->thread))
        polling->stand_in = stand_in_start(
            polling->thread, SYS_epoll_wait,
            (const long[6]){held_descriptor(polling->held, (int)polling->args[0]), 0, 1, -1});
}

static long epoll_call(struct call *call)
{
    struct polling polling = {
        .attempt = attempt_epoll, .any = any_watched, .stand_in_if_needed = sleep_if_exclusive};
    const long mask = call->number == SYS_epoll_wait ? 0 : call->args[4];
    if (is_bad_mask(mask, call->args[5]))
        return call_make(call);
    if (call->number == SYS_epoll_pwait2)
        return wait_with_timespec(call, &polling, call->args[3], mask, false);
    return wait_for(call, &polling, from_milliseconds(call->args[3]), mask);
}

static long epoll_ctl_call(struct call *call)
{
    const long result = call_make(call);
    const int operation = (int)call->args[1];
    if (result != 0)
        return result;
    if (operation != EPOLL_CTL_MOD && outside_can_wake_fd((int)call->args[2]))
        outside_reconsider();
    if (operation == EPOLL_CTL_DEL)
        return result;
    const uint32_t events = ((const struct epoll_event *)call->args[3])->events;
    *any_exclusive |= (events & EPOLLEXCLUSIVE) != 0;
    if (events & EPOLLET) {
        /* Its user may take a short count to mean that nothing is left, as epoll(7) allows. */
        const struct descriptor watched = descriptor_inspect(call->args[2]);
        if (watched.type == JOSTLE_PIPE ||
            (descriptor_is_stream(&watched) && injection_wants(JOSTLE_CALL)))
            descriptor_note(&watched, FACT_COUNTED | FACT_EDGES);
    }
    timer_descriptors_pay();
    wait_look(call->self, CHANNEL_DESCRIPTORS);
    return result;
}

#define POLLS (CALL_POINTS | CALL_WAITS)

SYSCALLS(poll_calls) = {
    SYSCALL(poll, poll_call, OP_POLL, POLLS | CALL_SHAREABLE, UNDO(NOTHING)),
    SYSCALL(ppoll, poll_call, OP_POLL, POLLS, UNDO(NOTHING)),
    SYSCALL(select, select_call, OP_POLL, POLLS, UNDO(NOTHING)),
    SYSCALL(pselect6, select_call, OP_POLL, POLLS, UNDO(NOTHING)),
    SYSCALL(epoll_ctl, epoll_ctl_call, OP_WRITE, CALL_POINTS, ON(0), UNDO(IF_OWN)),
    SYSCALL(epoll_wait, epoll_call, OP_EPOLL, POLLS, ON(0), UNDO(NOTHING)),
    SYSCALL(epoll_pwait, epoll_call, OP_EPOLL, POLLS, ON(0), UNDO(NOTHING)),
    SYSCALL(epoll_pwait2, epoll_call, OP_EPOLL, POLLS, ON(0)),
};
