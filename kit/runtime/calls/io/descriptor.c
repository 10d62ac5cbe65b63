#include "descriptor.h"

#include "backlog.h"
#include "file_lock.h"
#include "runtime/core/access.h"
#include "runtime/core/begin.h"
#include "runtime/core/clock.h"
#include "runtime/core/timers.h"
#include "runtime/core/wait.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <linux/magic.h>
#include <linux/major.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

enum { RANDOM_MINOR = 8, URANDOM_MINOR = 9 };

int socket_option(int fd, int level, int name)
{
    int value = -1;
    socklen_t size = sizeof value;
    KERNEL(SYS_getsockopt, fd, level, name, &value, &size);
    return value;
}

struct descriptor descriptor_inspect(long fd)
{
    struct stat status = {0};
    struct descriptor descriptor = {.fd = (int)fd, .type = JOSTLE_OTHER_DESCRIPTOR};
    if (KERNEL(SYS_fstat, descriptor.fd, &status) != 0)
        return (struct descriptor){.fd = (int)fd, .type = JOSTLE_NO_DESCRIPTOR};
    descriptor.inode = status.st_ino;
    descriptor.device = status.st_dev;
    descriptor.regular = S_ISREG(status.st_mode) && status.st_nlink > 0;
    if (S_ISFIFO(status.st_mode)) {
        descriptor.type = JOSTLE_PIPE;
    } else if (S_ISSOCK(status.st_mode)) {
        const bool stream = socket_option(descriptor.fd, SOL_SOCKET, SO_TYPE) == SOCK_STREAM;
        descriptor.type = stream ? JOSTLE_STREAM_SOCKET : JOSTLE_MESSAGE_SOCKET;
    } else if (S_ISCHR(status.st_mode)) {
        const bool memory = status.st_rdev >> 8 == MEM_MAJOR;
        const uint64_t minor = status.st_rdev & 0xff;
        descriptor.type = memory ? JOSTLE_FILE : JOSTLE_TERMINAL;
        descriptor.random = memory && (minor == RANDOM_MINOR || minor == URANDOM_MINOR);
    } else if (status.st_mode & S_IFMT) {
        descriptor.type = JOSTLE_FILE;
        descriptor.stored = true;
    }
    return descriptor;
}

/* The kernel checks the access mode before it goes near storage. Its own files have none. */
static bool reaches_storage(const struct syscall_row *row, const struct descriptor *descriptor)
{
    struct statfs system = {0};
    if (!descriptor->stored || KERNEL(SYS_fstatfs, descriptor->fd, &system) != 0 ||
        system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC ||
        system.f_type == CGROUP_SUPER_MAGIC || system.f_type == CGROUP2_SUPER_MAGIC)
        return false;
    const long flags = KERNEL(SYS_fcntl, descriptor->fd, F_GETFL), mode = flags & O_ACCMODE;
    return !(flags & O_PATH) && !(row->source && mode == O_WRONLY) &&
           !(row->sink && mode == O_RDONLY);
}

void descriptor_describe(const struct call *call, struct jostle_event *event)
{
    const struct syscall_row *row = call->row;
    const struct descriptor descriptor =
        descriptor_inspect(argument_value(call->args, row->descriptor, -1));
    event->descriptor = descriptor.type;
    if (descriptor.type == JOSTLE_NO_DESCRIPTOR ||
        ((row->flags & CALL_NEEDS_STORAGE) && !reaches_storage(row, &descriptor)))
        event->shortage = NULL;
}

void descriptor_mark_outside(uint64_t inode)
{
    world->outside[world->outside_count++ % MAX_OUTSIDE] = inode;
    world->any_outside = true;
}

bool descriptor_is_outside(int fd)
{
    if (!world->any_outside)
        return false;
    const struct descriptor descriptor = descriptor_inspect(fd);
    if (descriptor.type == JOSTLE_TERMINAL ||
        (shared->settings.clients && descriptor_is_socket(&descriptor)))
        return true;
    for (size_t i = 0; i < least(world->outside_count, MAX_OUTSIDE); i++)
        if (world->outside[i] == descriptor.inode)
            return true;
    return false;
}

bool descriptor_is_ready(int fd, short events)
{
    struct pollfd request = {.fd = fd, .events = events};
    return KERNEL(SYS_poll, &request, 1, 0) > 0;
}

static uint64_t channel_of(const struct descriptor *descriptor)
{
    return descriptor->type == JOSTLE_PIPE && descriptor->inode > CHANNEL_OUTSIDE
               ? descriptor->inode
               : CHANNEL_DESCRIPTORS;
}

void descriptor_changed(struct thread *self, const struct descriptor *descriptor)
{
    spin_progress(self);
    wait_look(self, channel_of(descriptor));
}

struct descriptor_wait {
    struct wait wait;
    int fd;
    short events;
};

static bool is_ready(struct wait *wait)
{
    const struct descriptor_wait *descriptor = (const struct descriptor_wait *)wait;
    return descriptor_is_ready(descriptor->fd, descriptor->events);
}

static uint64_t socket_deadline(int fd, short events)
{
    struct timeval limit = {0};
    socklen_t size = sizeof limit;
    KERNEL(SYS_getsockopt, fd, SOL_SOCKET, events & POLLIN ? SO_RCVTIMEO : SO_SNDTIMEO, &limit,
           &size);
    const uint64_t time = from_timeval(&limit);
    return time ? clock_deadline(CLOCK_MONOTONIC, false, time) : TIME_NEVER;
}

long descriptor_await(struct call *call, const struct descriptor *descriptor, short events)
{
    const int fd = descriptor->fd;
    const long flags = KERNEL(SYS_fcntl, fd, F_GETFL);
    if (flags < 0 || (flags & O_ACCMODE) == (events & POLLIN ? O_WRONLY : O_RDONLY))
        return -EBADF;
    if (flags & O_NONBLOCK) {
        spin_look(call->self, call->step.site + (uint64_t)fd, LOOK_NANOSECONDS);
        return -EAGAIN;
    }
    const uint64_t deadline =
        descriptor_is_socket(descriptor) ? socket_deadline(fd, events) : TIME_NEVER;
    struct descriptor_wait waiting = {
        {.step = call->step,
         .deadline = deadline,
         .queue = &world->watching,
         .key = channel_of(descriptor),
         .ready = is_ready,
         .interruption = deadline == TIME_NEVER ? INTERRUPT_RESTARTS : INTERRUPT_ALWAYS,
         .outside = descriptor_is_outside(fd)},
        fd,
        events,
    };
    const enum wait_outcome outcome = wait_block(call->self, &waiting.wait);
    return outcome == WAIT_TIMED_OUT ? -EAGAIN : outcome == WAIT_INTERRUPTED ? -EINTR : 0;
}

static long close_call(struct call *call)
{
    timers_close_descriptors(call->args[0], call->args[0]);
    backlog_closing((int)call->args[0]);
    if (!world->watching.length)
        return call_make(call);
    const struct descriptor descriptor = descriptor_inspect(call->args[0]);
    const long result = call_make(call);
    if (descriptor.type == JOSTLE_FILE)
        wait_look(call->self, CHANNEL_FILE_LOCKS);
    else
        descriptor_changed(call->self, &descriptor);
    return result;
}

long descriptor_changing_call(struct call *call)
{
    const long result = call_make(call);
    wait_look(call->self, CHANNEL_ALL);
    return result;
}

static long duplicate_call(struct call *call)
{
    const bool closes = call->number == SYS_dup2 || call->number == SYS_dup3;
    const long result = call_make(call);
    if (result < 0 || result == (int)call->args[0])
        return result;
    timers_close_descriptors(result, result);
    timers_add_descriptor(timer_of_descriptor(call->args[0]), (int)result);
    if (closes)
        wait_look(call->self, CHANNEL_ALL);
    return result;
}

static long close_range_call(struct call *call)
{
    if (!(call->args[2] & CLOSE_RANGE_CLOEXEC))
        timers_close_descriptors(call->args[0], call->args[1]);
    return descriptor_changing_call(call);
}

static long epoll_ctl_call(struct call *call)
{
    const long result = call_make(call);
    if (result == 0 && (int)call->args[1] != EPOLL_CTL_DEL)
        wait_look(call->self, CHANNEL_DESCRIPTORS);
    return result;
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
    return command == F_SETPIPE_SZ ? descriptor_changing_call(call) : call_make(call);
}

static long ioctl_call(struct call *call)
{
    const uint32_t request = (uint32_t)call->args[1];
    if (request != TCGETS && request != TIOCGWINSZ && request != FIOCLEX && request != FIONCLEX)
        run_begin(call->self);
    return call_make(call);
}

/* Its completions come in real time, through an eventfd. All of those share one inode. */
static long io_setup_call(struct call *call)
{
    const long fd = KERNEL(SYS_eventfd2, 0, 0);
    descriptor_mark_outside(descriptor_inspect(fd).inode);
    KERNEL(SYS_close, fd);
    return call_make(call);
}

static bool concerns_flags(const struct call *call)
{
    return call->args[1] >= F_GETFD && call->args[1] <= F_SETFL;
}

static bool asks_if_terminal(const struct call *call)
{
    return (uint32_t)call->args[1] == TCGETS;
}

SYSCALLS(descriptor_calls) = {
    SYSCALL(close, close_call, OP_CLOSE, CALL_POINTS | CALL_SHAREABLE, ON(0), UNDO(IF_OWN)),
    SYSCALL(close_range, close_range_call, OP_CLOSE, CALL_POINTS),
    SYSCALL(dup, duplicate_call, OP_NONE, CALL_MAKES_DESCRIPTOR, FAILS("dup", EMFILE)),
    SYSCALL(dup2, duplicate_call, OP_CLOSE, CALL_POINTS | CALL_MAKES_DESCRIPTOR, ON(0)),
    SYSCALL(dup3, duplicate_call, OP_CLOSE, CALL_POINTS | CALL_MAKES_DESCRIPTOR, ON(0)),
    SYSCALL(shutdown, descriptor_changing_call, OP_CLOSE, CALL_POINTS, ON(0), UNDO(IF_OWN)),
    SYSCALL(epoll_ctl, epoll_ctl_call, OP_WRITE, CALL_POINTS, ON(0), UNDO(IF_OWN)),
    SYSCALL(fcntl, fcntl_call, OP_NONE, CALL_SHAREABLE | CALL_WAITS, ON(0), UNDO(IF_OWN),
            .can_undo = concerns_flags),
    SYSCALL(ioctl, ioctl_call, OP_NONE, CALL_SHAREABLE, UNDO(NOTHING),
            .can_undo = asks_if_terminal),
    PLAIN(pipe, .pair = ARG(0), UNDO(CLOSE), FAILS("pipe", EMFILE)),
    PLAIN(pipe2, .pair = ARG(0), UNDO(CLOSE), FAILS("pipe", EMFILE)),
    SYSCALL(eventfd2, NULL, OP_NONE, CALL_MAKES_DESCRIPTOR, UNDO(CLOSE), FAILS("eventfd", EMFILE)),
    SYSCALL(epoll_create1, NULL, OP_NONE, CALL_MAKES_DESCRIPTOR, UNDO(CLOSE),
            FAILS("epoll", EMFILE)),
    SYSCALL(io_setup, io_setup_call, OP_NONE, 0),
};
