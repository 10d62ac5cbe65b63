#include "socket.h"

#include "address.h"
#include "await.h"
#include "backlog.h"
#include "file_times.h"
#include "outside.h"
#include "runtime/base/text.h"
#include "runtime/calls/stand_in.h"
#include "runtime/core/clock.h"
#include "tcp_delays.h"
#include "timer_descriptors.h"
#include "timestamps.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/stat.h>

/* Whether any member has set SO_RCVLOWAT. */
static RUN_STATE(bool, any_low_water);

static RUN_STATE(uint32_t, connection_count);

static size_t name_length(size_t size)
{
    const size_t start = offsetof(struct sockaddr_un, sun_path);
    return least(size, sizeof(struct sockaddr_un)) - least(size, start);
}

static uint64_t abstract_name(const union socket_address *address, size_t size)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < name_length(size); i++)
        hash = hash_mix(hash + 1, (unsigned char)address->local.sun_path[i]);
    return hash;
}

/* `path` gets the end that the address may lack. */
static const char *path_of(const union socket_address *address, size_t size,
                           char path[sizeof(struct sockaddr_un)])
{
    memcpy(path, address->local.sun_path, name_length(size));
    path[name_length(size)] = '\0';
    return path;
}

static bool is_member_name(const union socket_address *address, size_t size)
{
    char path[sizeof(struct sockaddr_un)];
    struct stat status = {0};
    if (!*path_of(address, size, path))
        return known_has(DEVICE_SOCKET_NAME, abstract_name(address, size), FACT_MADE);
    KERNEL(SYS_stat, path, &status);
    return known_has(status.st_dev, status.st_ino, FACT_MADE);
}

/* `ports` is DEVICE_PORT for one that others can reach it at, or DEVICE_CLIENT_PORT. Gives what is
 * known of its port, if it has one. */
static struct known *note_own_address(int fd, uint64_t ports)
{
    union socket_address own = {0};
    socklen_t size = sizeof own;
    KERNEL(SYS_getsockname, fd, &own, &size);
    if (address_is_internet(&own) && own.v4.sin_port) {
        known_note(ports, own.v4.sin_port, FACT_MADE);
        world->port_count += ports == DEVICE_PORT;
        return known_find(ports, own.v4.sin_port);
    }
    if (own.any.sa_family == AF_UNIX && name_length(size) && !own.local.sun_path[0])
        known_note(DEVICE_SOCKET_NAME, abstract_name(&own, size), FACT_MADE);
    return NULL;
}

/* This process has an end of the connection that comes from that port. Gives its bit. */
static uint64_t hold_connection(const struct descriptor *end, const struct known *client_port)
{
    known_add(end->device, end->inode)->connection = client_port->connection;
    all_processes[this_process].connections |= descriptor_connection(end);
    return descriptor_connection(end);
}

static void note_peer(const struct descriptor *socket, const union socket_address *peer,
                      size_t size)
{
    const sa_family_t family = peer->any.sa_family;
    bool outside = family != AF_UNSPEC && family != AF_NETLINK; /* the kernel answers at once */
    if (address_is_internet(peer))
        outside = !address_is_loopback(peer) || !address_has_member_port(peer);
    else if (family == AF_UNIX)
        outside = !is_member_name(peer, size);
    if (outside)
        outside_mark(socket);
    else if (address_is_internet(peer))
        tcp_delays_connected(socket, peer->v4.sin_port);
    const bool is_stream = socket->type != JOSTLE_MESSAGE_SOCKET;
    struct known *port = note_own_address(socket->fd, is_stream ? DEVICE_CLIENT_PORT : DEVICE_PORT);
    if (port && is_stream && !outside && !descriptor_connection(socket) &&
        edition_has(SINCE_FEWER_LOOKS)) {
        port->connection = (uint8_t)(1 + (*connection_count)++ % 64);
        world->accepted_connections &= ~hold_connection(socket, port);
    }
}

/* As CMSG_NXTHDR, which is a function of libc's. */
static struct cmsghdr *next_control(const struct msghdr *message, const struct cmsghdr *control)
{
    const size_t offset =
        control ? (size_t)((const char *)control - (const char *)message->msg_control) +
                      CMSG_ALIGN(control->cmsg_len)
                : 0;
    if (!message->msg_control || offset + sizeof *control > message->msg_controllen)
        return NULL;
    struct cmsghdr *next = (struct cmsghdr *)((char *)message->msg_control + offset);
    return next->cmsg_len >= sizeof *next && next->cmsg_len <= message->msg_controllen - offset
               ? next
               : NULL;
}

static size_t descriptor_count(const struct cmsghdr *control)
{
    const bool rights = control->cmsg_level == SOL_SOCKET && control->cmsg_type == SCM_RIGHTS;
    return rights ? (control->cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;
}

/* The outside has this file too. */
static void note_shared(int fd)
{
    const struct descriptor descriptor = descriptor_inspect(fd);
    outside_mark(&descriptor);
    if (descriptor_is_socket(&descriptor) && socket_option(fd, SOL_SOCKET, SO_DOMAIN) == AF_UNIX)
        outside_mark_socket_pairs();
}

void socket_sent(const struct descriptor *socket, const struct msghdr *message, size_t size,
                 int flags, long result)
{
    if ((result >= 0 || result == -EINPROGRESS) && message->msg_name &&
        message->msg_namelen > sizeof(sa_family_t))
        note_peer(socket, message->msg_name, message->msg_namelen);
    if (socket->type == JOSTLE_STREAM_SOCKET)
        backlog_sent(socket, size, flags & MSG_MORE, result);
    if (result < 0)
        return;
    timestamps_note_send();
    for (struct cmsghdr *control = NULL; (control = next_control(message, control));) {
        for (size_t i = 0; i < descriptor_count(control); i++) {
            const int fd = ((const int *)CMSG_DATA(control))[i];
            timer_descriptors_sent(fd);
            if (outside_can_wake(socket))
                note_shared(fd);
        }
    }
}

static void edit_times(struct cmsghdr *control)
{
    const int type = control->cmsg_type;
    if (control->cmsg_level != SOL_SOCKET || control->cmsg_len < CMSG_LEN(sizeof(struct timespec)))
        return;
    if (type == SO_TIMESTAMP || type == SO_TIMESTAMP_NEW)
        timestamps_edit(CMSG_DATA(control), false);
    else if (type == SO_TIMESTAMPNS || type == SO_TIMESTAMPNS_NEW || type == SO_TIMESTAMPING ||
             type == SO_TIMESTAMPING_NEW)
        timestamps_edit(CMSG_DATA(control), true);
}

bool socket_received(const struct descriptor *socket, const struct msghdr *message)
{
    bool any = false;
    for (struct cmsghdr *control = NULL; (control = next_control(message, control));) {
        edit_times(control);
        for (size_t i = 0; i < descriptor_count(control); i++) {
            const int fd = ((const int *)CMSG_DATA(control))[i];
            const struct descriptor arrival = descriptor_inspect(fd);
            all_processes[this_process].connections |= descriptor_connection(&arrival);
            timer_descriptors_arrived(fd);
            if (outside_can_wake(socket))
                note_shared(fd);
            any = true;
        }
    }
    /* Descriptors that found no room have been dropped; credentials are the other cause. */
    return any || ((message->msg_flags & MSG_CTRUNC) &&
                   socket_option(socket->fd, SOL_SOCKET, SO_DOMAIN) == AF_UNIX &&
                   socket_option(socket->fd, SOL_SOCKET, SO_PASSCRED) != 1);
}

size_t socket_low_water(int fd)
{
    const int bytes = *any_low_water ? socket_option(fd, SOL_SOCKET, SO_RCVLOWAT) : 1;
    return bytes > 1 ? (size_t)bytes : 1;
}

static long setsockopt_call(struct call *call)
{
    const int level = (int)call->args[1], name = (int)call->args[2];
    if (level == SOL_SOCKET && name == SO_RCVLOWAT) {
        *any_low_water = true;
        return descriptor_changing_call(call);
    }
    if (level == SOL_SOCKET &&
        (name == SO_TIMESTAMP || name == SO_TIMESTAMPNS || name == SO_TIMESTAMPING ||
         name == SO_TIMESTAMP_NEW || name == SO_TIMESTAMPNS_NEW || name == SO_TIMESTAMPING_NEW))
        timestamps_expect();
    const long result = call_make(call);
    if (result == 0 && level == IPPROTO_TCP && name == TCP_DEFER_ACCEPT)
        tcp_delays_listening((int)call->args[0]);
    if (result == 0 && level == IPPROTO_TCP && (name == TCP_CORK || name == TCP_NODELAY) &&
        tcp_delays_any())
        wait_look(call->self, CHANNEL_DESCRIPTORS); /* it may have sent what was corked */
    if (result == 0 && level == SOL_NETLINK && name == NETLINK_ADD_MEMBERSHIP) {
        const struct descriptor socket = descriptor_inspect(call->args[0]);
        outside_mark(&socket);
    }
    return result;
}

static void set_reuse(int fd, int value)
{
    KERNEL(SYS_setsockopt, fd, SOL_SOCKET, SO_REUSEADDR, &value, sizeof value);
}

/* Without a loopback of its own, a run finds the connections of earlier ones on its port for a
 * minute after they have closed. They are in nobody's way if both sides have SO_REUSEADDR. */
static long bind_past_earlier_runs(struct call *call)
{
    const union socket_address *address = (const void *)call->args[1];
    long result = call_make(call);
    if ((result != 0 && result != -EADDRINUSE) || (shared->control.guards & NEED_NETWORK) ||
        !address_is_internet(address) || !address->v4.sin_port)
        return result;
    const struct descriptor socket = descriptor_inspect(call->args[0]);
    if (!socket_is_tcp(&socket) || socket_option(socket.fd, SOL_SOCKET, SO_REUSEADDR))
        return result;
    if (result != 0 && !address_has_member_port(address)) {
        set_reuse(socket.fd, 1);
        result = call_make(call);
        set_reuse(socket.fd, 0);
    }
    if (result == 0)
        descriptor_note(&socket, FACT_REAL_PORT);
    return result;
}

/* Before a socket makes connections. Until then the option would let another bind its port. */
static void make_way_for_later_runs(const struct descriptor *socket)
{
    if (descriptor_has(socket, FACT_REAL_PORT))
        set_reuse(socket->fd, 1);
}

static long bind_call(struct call *call)
{
    const union socket_address *address = (const void *)call->args[1];
    const long result = bind_past_earlier_runs(call);
    if (result != 0)
        return result;
    char path[sizeof(struct sockaddr_un)];
    const struct descriptor socket = descriptor_inspect(call->args[0]);
    const sa_family_t family = address->any.sa_family;
    note_own_address(socket.fd, DEVICE_PORT);
    if (family == AF_UNIX && *path_of(address, (socklen_t)call->args[2], path))
        file_path_used(PATH_CREATES, false, AT_FDCWD, path);
    else if (family == AF_PACKET ||
             (family == AF_NETLINK && ((const struct sockaddr_nl *)address)->nl_groups))
        outside_mark(&socket);
    return result;
}

/* A longer backlog lets waiting connections in. */
static long listen_call(struct call *call)
{
    const struct descriptor socket = descriptor_inspect(call->args[0]);
    make_way_for_later_runs(&socket);
    const long result = descriptor_changing_call(call);
    if (result == 0) {
        note_own_address((int)call->args[0], DEVICE_PORT);
        tcp_delays_listening((int)call->args[0]);
    }
    return result;
}

/* To a Unix socket of a member's, where it waits while the backlog is full. Only `accept`, `listen`
 * and the listener's closing wake it. */
static long connect_to_member(struct call *call, int fd)
{
    const long result = descriptor_without_blocking(fd, SYS_connect, call->args);
    if (result != -EAGAIN)
        return result;
    const uint64_t limit = socket_timeout(fd, true);
    const struct wait wait = {
        .deadline = limit ? clock_deadline(CLOCK_MONOTONIC, false, limit) : TIME_NEVER,
        .interruption = limit ? INTERRUPT_EVEN_UNHANDLED : INTERRUPT_RESTARTS};
    return stand_in_call(call, &wait, SYS_connect, call->args);
}

/* Any other that blocks does so for a real time, and is left to the keeper. */
static long connect_call(struct call *call)
{
    const union socket_address *peer = (const void *)call->args[1];
    const size_t size = (socklen_t)call->args[2];
    const struct descriptor socket = descriptor_inspect(call->args[0]);
    make_way_for_later_runs(&socket);
    const bool modelled = descriptor_is_socket(&socket) && !is_wild(peer) && name_length(size) &&
                          peer->any.sa_family == AF_UNIX && is_member_name(peer, size) &&
                          !descriptor_is_nonblocking(socket.fd) && !outside_may_share(&socket);
    const long result = modelled ? connect_to_member(call, socket.fd) : call_make(call);
    if (result != 0 && result != -EINPROGRESS && (result != -EINTR || modelled))
        return result;
    /* One that the loopback has already refused has reached nobody, like one that blocked. */
    if (result == 0 || !address_is_internet(peer) || !address_is_loopback(peer) ||
        address_has_member_port(peer) || !(descriptor_poll(socket.fd, 0) & POLLHUP))
        note_peer(&socket, peer, size);
    /* A full backlog has dropped its SYN, and a real timer will send the next. */
    if (result != 0 && !descriptor_is_ready(socket.fd, POLLOUT))
        outside_mark(&socket);
    descriptor_changed(call->self, &socket);
    return result;
}

static bool has_outside_process(int fd)
{
    struct ucred client = {0};
    socklen_t size = sizeof client;
    return KERNEL(SYS_getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &client, &size) == 0 &&
           outside_is_process(client.pid);
}

static void note_client(int fd)
{
    const struct descriptor end = descriptor_inspect(fd);
    union socket_address peer = {0};
    socklen_t size = sizeof peer;
    KERNEL(SYS_getpeername, fd, &peer, &size);
    const bool has_port = address_is_internet(&peer);
    if (has_port && known_has(DEVICE_CLIENT_PORT, peer.v4.sin_port, FACT_MADE))
        world->accepted_connections |=
            hold_connection(&end, known_find(DEVICE_CLIENT_PORT, peer.v4.sin_port));
    else if (has_port ? !world->unscheduled.length
                      : peer.any.sa_family == AF_UNIX && has_outside_process(fd))
        outside_mark(&end);
}

static long accept_call(struct call *call)
{
    struct awaited listener = {.descriptor = descriptor_inspect(call->args[0]), .events = POLLIN};
    const int flags = call->number == SYS_accept4 ? (int)call->args[3] : 0;
    if (socket_option(listener.descriptor.fd, SOL_SOCKET, SO_ACCEPTCONN) != 1 ||
        (flags & ~(SOCK_CLOEXEC | SOCK_NONBLOCK)))
        return call_make(call);
    long result = await_until_ready(call, &listener);
    if (result < 0)
        return result;
    const long *args = call->args;
    result = held_has_moved(listener.held)
                 ? KERNEL(SYS_accept4, listener.descriptor.fd, args[1], args[2], flags)
                 : call_make(call);
    if (result >= 0)
        note_client((int)result);
    wait_look(call->self, CHANNEL_DESCRIPTORS); /* the backlog has room */
    return result;
}

/* Nothing but the one end can make the other ready, so the two share a channel of their own. */
static long socketpair_call(struct call *call)
{
    const long result = call_make(call);
    uint64_t channel = 0;
    for (size_t i = 0; result == 0 && i < 2; i++) {
        const struct descriptor end = descriptor_inspect(((const int *)call->args[3])[i]);
        channel = channel ? channel : end.inode;
        known_add(end.device, end.inode)->channel = channel;
    }
    return result;
}

SYSCALLS(socket_calls) = {
    SYSCALL(socket, NULL, OP_NONE, CALL_MAKES_DESCRIPTOR, FAILS("socket", EMFILE), UNDO(IN_COPY)),
    SYSCALL(socketpair, socketpair_call, OP_NONE, 0, .pair = ARG(3), UNDO(CLOSE),
            FAILS("socket", EMFILE)),
    SYSCALL(setsockopt, setsockopt_call, OP_NONE, 0, UNDO(IN_COPY)),
    SYSCALL(bind, bind_call, OP_CONNECT, CALL_POINTS | CALL_BINDS, ON(0), .address = ARG(1),
            UNDO(IN_COPY)),
    SYSCALL(listen, listen_call, OP_CONNECT, CALL_POINTS, ON(0), UNDO(IN_COPY)),
    SYSCALL(connect, connect_call, OP_CONNECT, CALL_POINTS | CALL_WAITS, ON(0), .address = ARG(1),
            UNDO(IN_COPY)),
    SYSCALL(accept, accept_call, OP_ACCEPT, CALL_POINTS | CALL_WAITS | CALL_MAKES_DESCRIPTOR, ON(0),
            FAILS("accept", EMFILE), UNDO(IN_COPY)),
    SYSCALL(accept4, accept_call, OP_ACCEPT, CALL_POINTS | CALL_WAITS | CALL_MAKES_DESCRIPTOR,
            ON(0), FAILS("accept", EMFILE), UNDO(IN_COPY)),
    SYSCALL(shutdown, descriptor_changing_call, OP_CLOSE, CALL_POINTS, ON(0), UNDO(IF_OWN)),
};
