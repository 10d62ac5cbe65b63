/* Making, copying, closing and adjusting descriptors. */
#include "backlog.h"
#include "file_lock.h"
#include "held.h"
#include "outside.h"
#include "runtime/calls/side_effects.h"
#include "runtime/core/injection.h"
#include "runtime/core/signals.h"
#include "runtime/core/wait.h"
#include "timer_descriptors.h"
#include "timestamps.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <linux/sockios.h>

#include <sys/ioctl.h>

static long close_call(struct call *call)
{
    const unsigned fd = (unsigned)call->args[0];
    if (held_closing(fd, fd) >= 0)
        return -EBADF;
    timer_descriptors_close(fd, fd);
    backlog_closing((int)fd);
    if (!world->watching.length)
        return side_effects_make(call);
    const struct descriptor descriptor = descriptor_inspect(fd);
    const long result = side_effects_make(call);
    if (descriptor.type == JOSTLE_FILE)
        wait_look(call->self, CHANNEL_FILE_LOCKS);
    else
        descriptor_changed(call->self, &descriptor);
    if (descriptor.type == JOSTLE_TERMINAL)
        backlog_terminal_changed();
    return result;
}

static long duplicate_call(struct call *call)
{
    const int from = (int)call->args[0], to = (int)call->args[1];
    const bool closes = call->row->operation == OP_CLOSE;
    if (closes && from != to && to >= 0) {
        held_closing((unsigned)to, (unsigned)to);
        held_make_way(to);
    }
    /* Another thread's wait may also notice that the number has a new meaning. */
    const struct process *process = process_of(call->self);
    const bool only_closes = closes && world->watching.length && process->threads.length == 1 &&
                             !process->shares_memory && edition_has(SINCE_FEWER_LOOKS);
    const struct descriptor old = only_closes ? descriptor_inspect(to) : (struct descriptor){0};
    const long result = side_effects_make(call);
    if (result < 0 || result == from)
        return result;
    timer_descriptors_close((unsigned)result, (unsigned)result);
    timer_descriptors_arrived((int)result);
    if (only_closes && old.type == JOSTLE_FILE)
        wait_look(call->self, CHANNEL_FILE_LOCKS);
    else if (only_closes && old.type != JOSTLE_NO_DESCRIPTOR)
        descriptor_look(call->self, &old);
    else if (closes && !only_closes)
        wait_look(call->self, CHANNEL_ALL);
    return result;
}

static long close_range_call(struct call *call)
{
    unsigned first = (unsigned)call->args[0];
    const unsigned last = (unsigned)call->args[1], flags = (unsigned)call->args[2];
    if (first > last || (flags & ~CLOSE_RANGE_UNSHARE))
        return descriptor_changing_call(call);
    for (int spare; first <= last && (spare = held_closing(first, last)) >= 0;
         first = (unsigned)spare + 1) {
        if (first < (unsigned)spare) {
            timer_descriptors_close(first, (unsigned)spare - 1);
            KERNEL(SYS_close_range, first, spare - 1, flags);
        }
    }
    timer_descriptors_close(first, last);
    call->args[0] = first;
    return first > last ? 0 : descriptor_changing_call(call);
}

/* Its user has been told how much is there. */
static void note_counted(long fd)
{
    if (!injection_wants(JOSTLE_CALL))
        return;
    const struct descriptor descriptor = descriptor_inspect(fd);
    if (descriptor_is_stream(&descriptor))
        descriptor_note(&descriptor, FACT_COUNTED);
}

/* Blocked transfers get their stand-ins while those can raise no signal by going to sleep. */
static void prepare_for_signals(struct thread *self, long fd)
{
    if (side_effects_can_signal(fd))
        return;
    side_effects_expect_signals(self, fd, 0);
    wait_look(self, CHANNEL_ALL);
}

static long fcntl_call(struct call *call)
{
    const int command = (int)call->args[1];
    if (command == F_SETLK || command == F_OFD_SETLK)
        return file_lock(call, command, false);
    if (command == F_SETLKW || command == F_OFD_SETLKW)
        return file_lock(call, command == F_SETLKW ? F_SETLK : F_OFD_SETLK, true);
    const bool of_own_file = !run_has_begun() && command == F_SETFL && call->args[0] > 2 &&
                             descriptor_inspect(call->args[0]).type == JOSTLE_FILE;
    if (command != F_GETFD && command != F_SETFD && command != F_GETFL && !of_own_file)
        run_begin(call->self);
    if (command == F_DUPFD || command == F_DUPFD_CLOEXEC)
        return duplicate_call(call);
    if (command == F_SETOWN || command == F_SETOWN_EX)
        prepare_for_signals(call->self, call->args[0]);
    const long result = command == F_SETPIPE_SZ ? descriptor_changing_call(call) : call_make(call);
    if (result != 0)
        return result;
    if (command == F_SETOWN)
        side_effects_expect_signals(call->self, call->args[0], (int)call->args[2]);
    else if (command == F_SETOWN_EX)
        side_effects_expect_signals(call->self, call->args[0], -1);
    else if (command == F_NOTIFY || command == F_SETLEASE)
        side_effects_expect_signals(call->self, call->args[0], 0);
    return result;
}

static long ioctl_call(struct call *call)
{
    const uint32_t request = (uint32_t)call->args[1];
    if (request == TCGETS || request == TIOCGWINSZ || request == FIOCLEX || request == FIONCLEX)
        return call_make(call);
    run_begin(call->self);
    if (request == FIOSETOWN || request == SIOCSPGRP)
        prepare_for_signals(call->self, call->args[0]);
    const long result = call_make(call);
    if (result != 0)
        return result;
    if (request == FIONREAD)
        note_counted(call->args[0]);
    else if (request == FIOSETOWN || request == SIOCSPGRP)
        side_effects_expect_signals(call->self, call->args[0], *(const int *)call->args[2]);
    else if (request == SIOCGSTAMP_OLD || request == SIOCGSTAMPNS_OLD)
        timestamps_edit((void *)call->args[2], request == SIOCGSTAMPNS_OLD);
    else if (request == TIOCSWINSZ || request == TIOCSIG || request == TIOCSTI)
        backlog_terminal_changed();
    return result;
}

static long signalfd_call(struct call *call)
{
    signals_note_descriptor();
    return descriptor_changing_call(call);
}

static long take_descriptor_call(struct call *call)
{
    const long fd = call_make(call);
    if (fd >= 0)
        timer_descriptors_arrived((int)fd);
    return fd;
}

static bool is_not_held(const struct call *call)
{
    return !held_includes((int)call->args[0]);
}

static bool replaces_none_held(const struct call *call)
{
    return !held_includes((int)call->args[1]);
}

static bool concerns_flags(const struct call *call)
{
    return call->args[1] >= F_GETFD && call->args[1] <= F_SETFL;
}

static bool asks_if_terminal(const struct call *call)
{
    return (uint32_t)call->args[1] == TCGETS || (uint32_t)call->args[1] == TIOCGWINSZ;
}

SYSCALLS(control_calls) = {
    SYSCALL(close, close_call, OP_CLOSE, CALL_POINTS | CALL_SHAREABLE, ON(0), UNDO(IF_OWN),
            .can_undo = is_not_held),
    SYSCALL(close_range, close_range_call, OP_CLOSE, CALL_POINTS),
    SYSCALL(dup, duplicate_call, OP_NONE, CALL_MAKES_DESCRIPTOR, FAILS("dup", EMFILE),
            UNDO(IN_COPY)),
    SYSCALL(dup2, duplicate_call, OP_CLOSE, CALL_POINTS | CALL_MAKES_DESCRIPTOR, ON(0),
            UNDO(IN_COPY), .can_undo = replaces_none_held),
    SYSCALL(dup3, duplicate_call, OP_CLOSE, CALL_POINTS | CALL_MAKES_DESCRIPTOR, ON(0),
            UNDO(IN_COPY), .can_undo = replaces_none_held),
    SYSCALL(pidfd_getfd, take_descriptor_call, OP_NONE, CALL_MAKES_DESCRIPTOR),

    SYSCALL(fcntl, fcntl_call, OP_NONE, CALL_SHAREABLE | CALL_WAITS, ON(0), UNDO(IF_OWN),
            .can_undo = concerns_flags),
    SYSCALL(ioctl, ioctl_call, OP_NONE, CALL_SHAREABLE, UNDO(NOTHING),
            .can_undo = asks_if_terminal),
    SYSCALL(signalfd, signalfd_call, OP_NONE, CALL_MAKES_DESCRIPTOR),
    SYSCALL(signalfd4, signalfd_call, OP_NONE, CALL_MAKES_DESCRIPTOR),
    PLAIN(pipe, .pair = ARG(0), UNDO(CLOSE), FAILS("pipe", EMFILE)),
    PLAIN(pipe2, .pair = ARG(0), UNDO(CLOSE), FAILS("pipe", EMFILE)),
    SYSCALL(eventfd2, NULL, OP_NONE, CALL_MAKES_DESCRIPTOR, UNDO(CLOSE), FAILS("eventfd", EMFILE)),
    SYSCALL(epoll_create1, NULL, OP_NONE, CALL_MAKES_DESCRIPTOR, UNDO(CLOSE),
            FAILS("epoll", EMFILE)),
};
