#include "descriptor.h"

#include "runtime/base/lines.h"
#include "runtime/base/renewed.h"
#include "runtime/base/text.h"
#include "runtime/calls/side_effects.h"
#include "runtime/core/access.h"
#include "runtime/core/clock.h"
#include "runtime/core/scheduler.h"
#include "runtime/core/wait.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/major.h>
#include <poll.h>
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

bool socket_is_tcp(const struct descriptor *socket)
{
    return socket->type == JOSTLE_STREAM_SOCKET &&
           socket_option(socket->fd, SOL_SOCKET, SO_DOMAIN) != AF_UNIX;
}

struct descriptor descriptor_inspect(long fd)
{
    struct stat status = {0};
    struct descriptor descriptor = {.fd = (int)fd, .type = JOSTLE_OTHER_DESCRIPTOR};
    if (KERNEL(SYS_fstat, descriptor.fd, &status) != 0)
        return (struct descriptor){.fd = (int)fd, .type = JOSTLE_NO_DESCRIPTOR};
    descriptor.inode = status.st_ino;
    descriptor.device = status.st_dev;
    renewed_file_before(&descriptor.device, &descriptor.inode);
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
    if (!descriptor->stored || descriptor_has(descriptor, FACT_EDITED) ||
        KERNEL(SYS_fstatfs, descriptor->fd, &system) != 0 || system.f_type == PROC_SUPER_MAGIC ||
        system.f_type == SYSFS_MAGIC || system.f_type == CGROUP_SUPER_MAGIC ||
        system.f_type == CGROUP2_SUPER_MAGIC)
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

uint64_t socket_timeout(int fd, bool sending)
{
    struct timeval limit = {0};
    socklen_t size = sizeof limit;
    KERNEL(SYS_getsockopt, fd, SOL_SOCKET, sending ? SO_SNDTIMEO : SO_RCVTIMEO, &limit, &size);
    return from_timeval(&limit);
}

short descriptor_poll(int fd, short events)
{
    struct pollfd request = {.fd = fd, .events = events};
    while (KERNEL(SYS_poll, &request, 1, 0) == -EINTR)
        continue;
    return request.revents;
}

size_t descriptor_queued(int fd, long request)
{
    int bytes = 0;
    KERNEL(SYS_ioctl, fd, request, &bytes);
    return bytes > 0 ? (size_t)bytes : 0;
}

bool descriptor_is_nonblocking(int fd)
{
    const long flags = KERNEL(SYS_fcntl, fd, F_GETFL);
    return flags >= 0 && (flags & O_NONBLOCK);
}

long descriptor_without_blocking(int fd, long number, const long args[6])
{
    const long flags = KERNEL(SYS_fcntl, fd, F_GETFL);
    const bool blocks = flags >= 0 && !(flags & O_NONBLOCK);
    if (blocks)
        KERNEL(SYS_fcntl, fd, F_SETFL, flags | O_NONBLOCK);
    const long result = kernel_call(number, args[0], args[1], args[2], args[3], args[4], args[5]);
    if (blocks)
        KERNEL(SYS_fcntl, fd, F_SETFL, flags);
    return result;
}

static const struct known *known_stream(const struct descriptor *descriptor)
{
    return descriptor->type == JOSTLE_STREAM_SOCKET
               ? known_find(descriptor->device, descriptor->inode)
               : NULL;
}

uint64_t descriptor_connection(const struct descriptor *descriptor)
{
    const struct known *known = known_stream(descriptor);
    return known && known->connection ? UINT64_C(1) << (known->connection - 1) : 0;
}

uint64_t descriptor_channel(const struct descriptor *descriptor)
{
    const struct known *known = known_stream(descriptor);
    const uint64_t own = descriptor->type == JOSTLE_PIPE ? descriptor->inode
                         : known                         ? known->channel
                                                         : 0;
    return own > CHANNEL_OUTSIDE ? own : CHANNEL_DESCRIPTORS;
}

void descriptor_look(struct thread *self, const struct descriptor *descriptor)
{
    const uint64_t connection = descriptor_connection(descriptor) & world->accepted_connections;
    if (connection)
        wait_look_at_holders(self, connection);
    else
        wait_look(self, descriptor_channel(descriptor));
}

void descriptor_changed(struct thread *self, const struct descriptor *descriptor)
{
    spin_progress(self);
    descriptor_look(self, descriptor);
    side_effects_route_signals(self, descriptor->fd);
}

/* Looking costs two hand-overs for each waiting process. A TCP connection that held so little was
 * holding up no sender, so taking from it makes nothing ready. */
void descriptor_was_read(struct thread *self, const struct descriptor *descriptor, size_t bytes)
{
    enum { LITTLE = 512 };
    if (shared->totals.processes > 1 && world->watching.length &&
        edition_has(SINCE_MORE_THINNING) && !side_effects_send_signals() && !world->stand_ins &&
        bytes < LITTLE && socket_is_tcp(descriptor) &&
        bytes + descriptor_queued(descriptor->fd, FIONREAD) < LITTLE)
        spin_progress(self);
    else
        descriptor_changed(self, descriptor);
}

void descriptor_charge_copy(struct thread *self, long bytes)
{
    /* Faster than any machine, so that no timeout fires early. */
    enum { LARGE_COPY = 1 << 16, BYTES_A_NANOSECOND = 32 };
    if (bytes < LARGE_COPY || !run_has_begun() || !edition_has(SINCE_REAL_TRANSFERS))
        return;
    const uint32_t waiting = world->runnable.length;
    clock_advance(self, (uint64_t)bytes / BYTES_A_NANOSECOND);
    if (world->runnable.length > waiting)
        schedule_run_first(self, list_entry(world->runnable.last));
}

long descriptor_changing_call(struct call *call)
{
    const long result = side_effects_make(call);
    wait_look(call->self, CHANNEL_ALL);
    return result;
}

static bool read_table_size(const char *line, void *size)
{
    const char *digits = text_after(line, "FDSize:");
    if (digits)
        *(uint32_t *)size = (uint32_t)lines_number(&digits, 10);
    return digits;
}

uint32_t descriptor_table_size(void)
{
    enum { USUAL_CEILING = 1 << 20 }; /* fs.nr_open */
    uint32_t size = USUAL_CEILING;
    lines_any("/proc/thread-self/status", read_table_size, &size);
    return size;
}
