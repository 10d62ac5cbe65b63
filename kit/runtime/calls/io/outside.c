#include "outside.h"

#include "runtime/base/lines.h"
#include "runtime/base/text.h"
#include "terminal.h"

#include <sys/socket.h>

struct outside {
    uint32_t version;
    bool socket_pairs;
    bool was_reached;
};

static RUN_STATE(struct outside, outside);

void outside_start(void)
{
    world->any_outside = shared->settings.inherited[0] || shared->settings.clients;
}

void outside_reconsider(void)
{
    outside->version++;
}

uint32_t outside_version(void)
{
    return outside->version;
}

void outside_mark(const struct descriptor *descriptor)
{
    if (descriptor_has(descriptor, FACT_OUTSIDE))
        return;
    descriptor_note(descriptor, FACT_OUTSIDE);
    outside->was_reached = world->any_outside = true;
    outside_reconsider();
}

bool outside_was_reached(void)
{
    return outside->was_reached;
}

void outside_mark_socket_pairs(void)
{
    outside->socket_pairs = world->any_outside = true;
    outside_reconsider();
}

static bool is_marked(uint64_t device, uint64_t inode)
{
    for (size_t i = 0; i < MAX_INHERITED && shared->settings.inherited[i]; i++)
        if (shared->settings.inherited[i] == inode)
            return true;
    return known_has(device, inode, FACT_OUTSIDE);
}

/* A line of an epoll descriptor's fdinfo. Its number may have been closed or used again since, so
 * the inode decides. */
static bool lists_outside(const char *line, void *unused)
{
    (void)unused;
    const char *number = text_after(line, "tfd:"), *inode_text = text_find(line, " ino:"),
               *device_text = text_find(line, " sdev:");
    if (!number || !inode_text || !device_text)
        return false;
    /* The kernel prints its own form of a device number, which has 20 bits of minor. */
    const uint64_t inode = lines_number(&inode_text, 16), raw = lines_number(&device_text, 16);
    const uint64_t device = (raw & 0xff) | (raw >> 20 << 8) | (raw & 0xfff00) << 12;
    if (is_marked(device, inode))
        return true;
    const struct descriptor watched = descriptor_inspect((long)lines_number(&number, 10));
    return watched.inode == inode && outside_can_wake(&watched);
}

/* Epoll sets nest five deep at most, but a stale number could lead round in a circle. */
static bool watches_outside(int fd)
{
    enum { DEEPEST = 5 };
    static unsigned depth;
    char path[48];
    text_format(path, sizeof path, "/proc/thread-self/fdinfo/%d", fd);
    const bool found = ++depth <= DEEPEST && lines_any(path, lists_outside, NULL);
    depth--;
    return found;
}

bool outside_can_wake(const struct descriptor *descriptor)
{
    if (!world->any_outside || descriptor->type == JOSTLE_FILE ||
        descriptor->type == JOSTLE_NO_DESCRIPTOR)
        return false;
    if (descriptor->type == JOSTLE_TERMINAL)
        return !terminal_is_own(descriptor->fd);
    if (is_marked(descriptor->device, descriptor->inode))
        return true;
    if (descriptor_is_socket(descriptor))
        return shared->settings.clients ||
               (outside->socket_pairs &&
                socket_option(descriptor->fd, SOL_SOCKET, SO_DOMAIN) == AF_UNIX);
    return descriptor->type == JOSTLE_OTHER_DESCRIPTOR && watches_outside(descriptor->fd);
}

bool outside_can_wake_fd(int fd)
{
    if (!world->any_outside)
        return false;
    const struct descriptor descriptor = descriptor_inspect(fd);
    return outside_can_wake(&descriptor);
}

bool outside_may_share(const struct descriptor *descriptor)
{
    return world->outsiders || world->unscheduled.length || outside_can_wake(descriptor);
}

/* Its completions come in real time, through an eventfd. All of those share one inode. */
static long io_setup_call(struct call *call)
{
    const struct descriptor any = descriptor_inspect(KERNEL(SYS_eventfd2, 0, 0));
    outside_mark(&any);
    KERNEL(SYS_close, any.fd);
    return call_make(call);
}

bool outside_is_process(long pid)
{
    for (uint32_t index = shared->totals.processes; index-- > 0;)
        if (shared->processes[index].pid == pid)
            return false;
    return !thread_by_tid(pid);
}

static long pidfd_open_call(struct call *call)
{
    const long fd = call_make(call);
    if (fd >= 0 && outside_is_process((int)call->args[0])) {
        const struct descriptor descriptor = descriptor_inspect(fd);
        outside_mark(&descriptor);
    }
    return fd;
}

SYSCALLS(outside_calls) = {
    SYSCALL(io_setup, io_setup_call, OP_NONE, 0),
    SYSCALL(pidfd_open, pidfd_open_call, OP_NONE, CALL_MAKES_DESCRIPTOR, .process = ARG(0)),
};
