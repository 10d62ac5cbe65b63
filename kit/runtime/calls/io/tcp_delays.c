#include "tcp_delays.h"

#include "backlog.h"
#include "outside.h"
#include "runtime/base/lines.h"
#include "runtime/base/notes.h"
#include "runtime/base/text.h"
#include "runtime/core/clock.h"
#include "runtime/core/modes/deadlines.h"
#include "runtime/core/timers.h"
#include "runtime/core/turn.h"
#include "runtime/core/wait.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

enum {
    MAX_DELAYS = 1 << 16,
    CORK_NANOSECONDS = 200 * MILLISECOND, /* see tcp(7) */
    /* The kernel's next try at a handshake comes a second after the first, at the soonest. */
    HANDSHAKE_NAP = 50 * MILLISECOND,
    /* An acknowledgement is delayed by at most 200 ms. */
    ACKNOWLEDGEMENT_NAP = 2 * MILLISECOND,
    LATEST_ACKNOWLEDGEMENT = 500 * MILLISECOND
};

enum delay_kind { DELAY_LISTENER, DELAY_CLIENT, DELAY_CORK };

struct delay {
    enum delay_kind kind;
    int fd;
    uint64_t inode;
    uint16_t port, client_port;
    int seconds;  /* of a listener */
    uint64_t due; /* TIME_NEVER for a listener */
};

struct delays {
    uint32_t count;
    struct delay ending; /* for tcp_delays_look to act on, unless its inode is 0 */
};

static RUN_TABLE(struct delay, all, MAX_DELAYS);
static RUN_STATE(struct delays, delays);

static void forget(uint64_t inode)
{
    for (uint32_t i = delays->count; i-- > 0;)
        if (all[i].inode == inode)
            all[i] = all[--delays->count];
}

static void add(struct delay delay)
{
    if (delays->count == MAX_DELAYS)
        run_abandon("TCP is delaying more than %d of the target's sockets; give it less work",
                    MAX_DELAYS);
    all[delays->count++] = delay;
}

static uint16_t own_port(int fd)
{
    struct sockaddr_in6 own = {0}; /* the port lies where IPv4's does */
    KERNEL(SYS_getsockname, fd, &own, &(socklen_t){sizeof own});
    return own.sin6_port;
}

static const struct delay *listener_at(uint16_t port)
{
    for (uint32_t i = delays->count; i-- > 0;)
        if (all[i].kind == DELAY_LISTENER && all[i].port == port)
            return &all[i];
    return NULL;
}

void tcp_delays_listening(int fd)
{
    /* The kernel gives it rounded up to one of its tries. */
    const int seconds = socket_option(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT);
    if (seconds < 0)
        return;
    const uint16_t port = own_port(fd);
    for (const struct delay *old; (old = listener_at(port));)
        forget(old->inode);
    if (seconds > 0)
        add((struct delay){DELAY_LISTENER, fd, descriptor_inspect(fd).inode, port,
                           .seconds = seconds, .due = TIME_NEVER});
}

void tcp_delays_connected(const struct descriptor *client, uint16_t port)
{
    const struct delay *listener = listener_at(port);
    if (listener && client->type == JOSTLE_STREAM_SOCKET)
        add((struct delay){DELAY_CLIENT, client->fd, client->inode, port, own_port(client->fd),
                           .due = now() + (uint64_t)listener->seconds * SECOND});
}

void tcp_delays_sent(const struct descriptor *socket, bool is_corked)
{
    for (uint32_t i = 0; is_corked && i < delays->count; i++)
        if (all[i].inode == socket->inode && all[i].kind == DELAY_CORK)
            return;
    forget(socket->inode);
    if (is_corked)
        add((struct delay){DELAY_CORK, socket->fd, socket->inode, .due = now() + CORK_NANOSECONDS});
}

static bool is_shutdown_unacknowledged(int fd)
{
    struct tcp_info info = {0};
    KERNEL(SYS_getsockopt, fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return info.tcpi_state == TCP_FIN_WAIT1 && info.tcpi_unacked;
}

void tcp_delays_await_acknowledgement(int fd)
{
    for (uint64_t waited = 0; waited < LATEST_ACKNOWLEDGEMENT && is_shutdown_unacknowledged(fd) &&
                              !outside_can_wake_fd(fd);
         waited += ACKNOWLEDGEMENT_NAP)
        KERNEL(SYS_nanosleep, &(struct timespec){.tv_nsec = ACKNOWLEDGEMENT_NAP}, NULL);
}

bool tcp_delays_any(void)
{
    return delays->count > 0;
}

/* A process that has inherited the socket has it under the same number. */
void tcp_delays_look(void)
{
    const struct delay *ending = &delays->ending;
    if (!ending->inode)
        return;
    const struct descriptor socket = descriptor_inspect(ending->fd);
    if (socket.inode != ending->inode)
        return;
    if (ending->kind == DELAY_CORK)
        backlog_push(socket.fd);
    else
        KERNEL(SYS_setsockopt, socket.fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, &ending->seconds,
               sizeof ending->seconds);
}

static void tell_processes(struct thread *self, struct delay ending)
{
    delays->ending = ending;
    wait_look(self, CHANNEL_OUTSIDE);
    delays->ending.inode = 0;
}

/* A line of /proc/net/tcp, such as "3: 0100007F:1F90 0100007F:C350 03 ...". */
static bool shows_handshake(const char *line, void *context)
{
    const struct delay *client = context;
    const char *at = text_find(line, ":");
    return at && (at = text_find(at, ":")) &&
           lines_number(&at, 16) == __builtin_bswap16(client->port) && (at = text_find(at, ":")) &&
           lines_number(&at, 16) == __builtin_bswap16(client->client_port) &&
           lines_number(&at, 16) == TCP_SYN_RECV;
}

static bool is_in_handshake(struct delay *client)
{
    return lines_any("/proc/net/tcp", shows_handshake, client) ||
           lines_any("/proc/net/tcp6", shows_handshake, client);
}

/* Nothing makes the kernel try again sooner, but with the option off its next try succeeds. */
static void admit(struct thread *self, struct delay client, struct delay listener)
{
    struct delay impatient = listener;
    impatient.seconds = 0;
    tell_processes(self, impatient);
    while (is_in_handshake(&client) && shared->totals.ending != ENDING_TIMEOUT)
        turn_nap(turn_requests(), HANDSHAKE_NAP);
    tell_processes(self, listener);
}

static struct delay *first_due(void)
{
    struct delay *first = NULL;
    for (struct delay *delay = all; delay < all + delays->count; delay++)
        if (delay->due < (first ? first->due : deadlines_first(true)))
            first = delay;
    return first;
}

void tcp_delays_pass(struct thread *self)
{
    for (struct delay *first;
         !world->runnable.length && world->watching.length && (first = first_due());) {
        struct delay delay = *first;
        *first = all[--delays->count];
        const struct delay *listener = listener_at(delay.port);
        if (delay.kind == DELAY_CLIENT && !(listener && is_in_handshake(&delay)))
            continue;
        timers_pause_cpu(time_until(delay.due));
        clock_pass_idle(self, time_until(delay.due));
        if (delay.kind == DELAY_CLIENT) {
            admit(self, delay, *listener);
        } else {
            tell_processes(self, delay);
            wait_look(self, CHANNEL_DESCRIPTORS);
        }
    }
}
