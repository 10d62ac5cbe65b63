#include "backlog.h"

#include "outside.h"
#include "runtime/calls/side_effects.h"
#include "runtime/core/clock.h"
#include "runtime/core/modes/deadlines.h"
#include "runtime/core/turn.h"
#include "runtime/core/wait.h"
#include "tcp_delays.h"

#include <linux/in.h>
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <sys/ioctl.h>

/* A smaller write goes at once, and fits the smallest receive buffer. */
enum { LARGE_WRITE = 2048, MAX_SOCKETS = 1 << 18 };

struct backlog {
    uint32_t listed;
    uint32_t sockets; /* that have had data queued, and have not been seen empty since */
    uint32_t ended;   /* streams that have been read to their end meanwhile */
    uint32_t seen;    /* by the latest look; the rest have been closed */
    bool moving;      /* one of those waits for a timer */
    bool terminal;
};

struct entry {
    int fd;
    uint32_t process;
    uint64_t inode;
};

static RUN_STATE(struct backlog, backlog);
static RUN_TABLE(struct entry, entries, MAX_SOCKETS);

static void set_option(int fd, int name, int value)
{
    KERNEL(SYS_setsockopt, fd, IPPROTO_TCP, name, &value, sizeof value);
}

void backlog_push(int fd)
{
    const int no_delay = socket_option(fd, IPPROTO_TCP, TCP_NODELAY);
    set_option(fd, TCP_NODELAY, 1);
    if (no_delay == 0)
        set_option(fd, TCP_NODELAY, 0);
}

void backlog_sent(const struct descriptor *socket, size_t size, bool has_more, long result)
{
    const int fd = socket->fd;
    const bool pressed = size >= LARGE_WRITE || result != (long)size;
    if (!pressed && !descriptor_queued(fd, SIOCOUTQNSD)) {
        tcp_delays_sent(socket, false);
        return;
    }
    const int corked = socket_option(fd, IPPROTO_TCP, TCP_CORK);
    if (corked < 0)
        return;
    tcp_delays_sent(socket, !pressed && (corked || has_more));
    if (!pressed && (corked || has_more))
        return;
    backlog_push(fd); /* what Nagle's algorithm holds */
    if (!descriptor_queued(fd, pressed ? SIOCOUTQ : SIOCOUTQNSD))
        return;
    for (size_t i = 0; i < backlog->listed; i++)
        if (entries[i].inode == socket->inode && entries[i].process == this_process)
            return;
    if (outside_can_wake(socket))
        return;
    backlog->sockets++;
    if (backlog->listed == MAX_SOCKETS)
        run_abandon("more than %d sockets have data on its way; give the target less work",
                    MAX_SOCKETS);
    entries[backlog->listed++] = (struct entry){fd, this_process, socket->inode};
}

void backlog_received(const struct descriptor *socket, long result)
{
    if (backlog->sockets && result > 0)
        set_option(socket->fd, TCP_QUICKACK, 1);
    else if (backlog->sockets && result != -EAGAIN)
        backlog->ended++;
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
    if (descriptor_inspect(entry->fd).inode != entry->inode)
        return false;
    if (descriptor_queued(entry->fd, SIOCOUTQ))
        return true;
    backlog->sockets -= backlog->sockets > 0;
    return false;
}

void backlog_look(void)
{
    tcp_delays_look();
    for (size_t i = backlog->listed; i-- > 0;) {
        const uint32_t process = entries[i].process;
        if (process != this_process && !all_processes[process].ended)
            continue;
        if (process == this_process && stays_listed(&entries[i])) {
            backlog->seen++;
            backlog->moving |= is_moving(entries[i].fd);
        } else {
            entries[i] = entries[--backlog->listed];
        }
    }
}

void backlog_closing(int fd)
{
    for (size_t i = backlog->listed; i-- > 0;)
        if (entries[i].fd == fd && entries[i].process == this_process && !stays_listed(&entries[i]))
            entries[i] = entries[--backlog->listed];
}

enum {
    /* TCP's timers start at 200 ms. Nothing can be asked of a socket that has been closed, so it
     * gets time for two of them; one that is seen to wait for a timer gets three doublings. */
    CLOSED_SETTLING_TIME = 500 * MILLISECOND,
    LONGEST_SETTLING_TIME = 2 * SECOND,
    /* A terminal's worker only needs a processor. Less is asked before the clock jumps, which may
     * happen often, than before a deadlock is declared. */
    TERMINAL_SETTLING_TIME = 10 * MILLISECOND,
    SETTLING_NAP = 2 * MILLISECOND
};

static uint64_t settling_time(void)
{
    if (backlog->moving)
        return LONGEST_SETTLING_TIME;
    if (backlog->sockets > backlog->seen + backlog->ended)
        return CLOSED_SETTLING_TIME;
    if (backlog->terminal)
        return deadlines_first(true) == TIME_NEVER ? CLOSED_SETTLING_TIME : TERMINAL_SETTLING_TIME;
    return 0;
}

void backlog_terminal_changed(void)
{
    backlog->terminal = true;
}

static void await_data(struct thread *self)
{
    if (world->runnable.length ||
        !(backlog->terminal || (backlog->sockets && world->watching.length)))
        return;
    const uint64_t effort = shared->totals.effort, start = clock_real();
    for (;;) {
        backlog->seen = backlog->moving = 0;
        wait_look(self, CHANNEL_OUTSIDE);
        shared->totals.effort = effort;
        const uint64_t waited = clock_real() - start;
        if (world->runnable.length || waited >= time_until(deadlines_first(true)))
            return;
        if (waited >= settling_time())
            break;
        turn_nap(turn_requests(), SETTLING_NAP);
    }
    *backlog = (struct backlog){.listed = backlog->listed, .sockets = backlog->seen};
}

void backlog_settle(struct thread *self)
{
    side_effects_route_signals(self, -1); /* as when a process has ended, and closed its pipes */
    await_data(self);
    tcp_delays_pass(self);
}
