#include "backlog.h"

#include "runtime/core/clock.h"
#include "runtime/core/deadlines.h"
#include "runtime/core/turn.h"
#include "runtime/core/wait.h"

#include <linux/in.h>
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <sys/ioctl.h>

/* A smaller write goes at once, and fits the smallest receive buffer. */
enum { LARGE_WRITE = 2048, MAX_SOCKETS = 1024 };

static struct {
    size_t count;
    struct entry {
        int fd;
        uint32_t process; /* a fork inherits the list, but not the duty */
        uint64_t inode;
    } all[MAX_SOCKETS];
} listed;

static bool has_queued(int fd, long request)
{
    int bytes = 0;
    KERNEL(SYS_ioctl, fd, request, &bytes);
    return bytes > 0;
}

static void set_option(int fd, int name, int value)
{
    KERNEL(SYS_setsockopt, fd, IPPROTO_TCP, name, &value, sizeof value);
}

void backlog_sent(const struct descriptor *socket, size_t size, long result)
{
    const int fd = socket->fd;
    const bool pressed = size >= LARGE_WRITE || result != (long)size;
    if (!pressed && !has_queued(fd, SIOCOUTQNSD))
        return;
    const int no_delay = socket_option(fd, IPPROTO_TCP, TCP_NODELAY);
    if (no_delay == 0) { /* send what Nagle's algorithm holds */
        set_option(fd, TCP_NODELAY, 1);
        set_option(fd, TCP_NODELAY, 0);
    }
    if (no_delay < 0 || !has_queued(fd, pressed ? SIOCOUTQ : SIOCOUTQNSD))
        return;
    for (size_t i = 0; i < listed.count; i++)
        if (listed.all[i].inode == socket->inode && listed.all[i].process == this_process)
            return;
    if (descriptor_is_outside(fd))
        return;
    world->backlog.sockets++;
    if (listed.count < MAX_SOCKETS)
        listed.all[listed.count++] = (struct entry){fd, this_process, socket->inode};
}

void backlog_received(const struct descriptor *socket, long result)
{
    if (world->backlog.sockets && result > 0)
        set_option(socket->fd, TCP_QUICKACK, 1);
    else if (world->backlog.sockets && result != -EAGAIN)
        world->backlog.ended++;
}

/* Only a closed window waits for the reader rather than for a timer. */
static bool is_moving(int fd)
{
    struct tcp_info info = {0};
    unsigned size = sizeof info;
    KERNEL(SYS_getsockopt, fd, IPPROTO_TCP, TCP_INFO, &info, &size);
    return info.tcpi_unacked || info.tcpi_snd_wnd;
}

static bool stays_listed(const struct entry *entry)
{
    if (entry->process != this_process || descriptor_inspect(entry->fd).inode != entry->inode)
        return false;
    if (has_queued(entry->fd, SIOCOUTQ))
        return true;
    world->backlog.sockets -= world->backlog.sockets > 0;
    return false;
}

void backlog_look(void)
{
    for (size_t i = listed.count; i-- > 0;) {
        if (stays_listed(&listed.all[i])) {
            world->backlog.seen++;
            world->backlog.moving |= is_moving(listed.all[i].fd);
        } else {
            listed.all[i] = listed.all[--listed.count];
        }
    }
}

void backlog_closing(int fd)
{
    for (size_t i = listed.count; i-- > 0;)
        if (listed.all[i].fd == fd && !stays_listed(&listed.all[i]))
            listed.all[i] = listed.all[--listed.count];
}

enum {
    /* TCP's timers start at 200 ms. Nothing can be asked of a socket that has been closed, so it
     * gets time for two of them; one that is seen to wait for a timer gets three doublings. */
    CLOSED_SETTLING_TIME = 500 * MILLISECOND,
    LONGEST_SETTLING_TIME = 2 * SECOND,
    SETTLING_NAP = 2 * MILLISECOND
};

static uint64_t settling_time(const struct backlog *backlog)
{
    if (backlog->moving)
        return LONGEST_SETTLING_TIME;
    return backlog->sockets > backlog->seen + backlog->ended ? CLOSED_SETTLING_TIME : 0;
}

void backlog_settle(struct thread *self)
{
    struct backlog *backlog = &world->backlog;
    if (!backlog->sockets)
        return;
    const uint64_t effort = shared->totals.effort, start = clock_real();
    for (;;) {
        backlog->seen = backlog->moving = 0;
        wait_look(self, CHANNEL_OUTSIDE);
        shared->totals.effort = effort;
        const uint64_t waited = clock_real() - start;
        if (world->runnable.length || waited >= time_until(deadlines_first(true)))
            return;
        if (waited >= settling_time(backlog))
            break;
        turn_nap(turn_requests(), SETTLING_NAP);
    }
    *backlog = (struct backlog){.sockets = backlog->seen};
}
