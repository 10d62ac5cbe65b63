#include "socket.h"

#include "../wait.h"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static bool is_internet(const union address *address)
{
    return address->any.sa_family == AF_INET || address->any.sa_family == AF_INET6;
}

static bool is_member_port(uint16_t port)
{
    for (size_t i = 0; i < least(world->port_count, MAX_PORTS); i++)
        if (world->ports[i] == port)
            return true;
    return false;
}

static void note_own_port(int fd)
{
    union address own = {0};
    socklen_t size = sizeof own;
    KERNEL(SYS_getsockname, fd, &own, &size);
    if (is_internet(&own) && own.v4.sin_port && !is_member_port(own.v4.sin_port))
        world->ports[world->port_count++ % MAX_PORTS] = own.v4.sin_port;
}

static bool is_loopback(const union address *address)
{
    const uint32_t *words = address->v6.sin6_addr.s6_addr32;
    const bool mapped = address->any.sa_family == AF_INET6 && !words[0] && !words[1];
    if (mapped && !words[2])
        return __builtin_bswap32(words[3]) <= 1;
    if (address->any.sa_family == AF_INET6 && !mapped)
        return false;
    const uint32_t v4 = __builtin_bswap32(mapped ? words[3] : address->v4.sin_addr.s_addr);
    return v4 >> 24 == IN_LOOPBACKNET || v4 == INADDR_ANY;
}

static void note_peer(const struct descriptor *socket, const union address *peer)
{
    bool outside = false;
    if (is_internet(peer)) {
        outside = !is_loopback(peer) || !is_member_port(peer->v4.sin_port);
    } else if (peer->any.sa_family == AF_UNIX) {
        struct ucred owner = {0};
        socklen_t size = sizeof owner;
        KERNEL(SYS_getsockopt, socket->fd, SOL_SOCKET, SO_PEERCRED, &owner, &size);
        outside = owner.pid > 0 && process_by_pid(owner.pid) == INDEX_NONE;
    }
    if (outside && !descriptor_is_outside(socket->fd))
        descriptor_mark_outside(socket->inode);
    if (socket->type == JOSTLE_MESSAGE_SOCKET)
        note_own_port(socket->fd);
}

static bool has_unsent_data(int fd)
{
    int unsent = 0;
    KERNEL(SYS_ioctl, fd, SIOCOUTQNSD, &unsent);
    return unsent > 0;
}

void socket_sent(const struct descriptor *socket, const struct msghdr *message)
{
    if (message->msg_name && message->msg_namelen >= sizeof(struct sockaddr_in))
        note_peer(socket, message->msg_name);
    if (socket->type != JOSTLE_STREAM_SOCKET || !has_unsent_data(socket->fd))
        return;
    /* Nagle's algorithm would hold the data on a real timer. Setting TCP_NODELAY sends it. */
    const int before = socket_option(socket->fd, IPPROTO_TCP, TCP_NODELAY), on = 1;
    KERNEL(SYS_setsockopt, socket->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    KERNEL(SYS_setsockopt, socket->fd, IPPROTO_TCP, TCP_NODELAY, &before, sizeof before);
    world->in_flight |= has_unsent_data(socket->fd);
}

static long bind_call(struct call *call)
{
    const long result = call_make(call);
    if (result == 0)
        note_own_port((int)call->args[0]);
    return result;
}

/* One that blocks, to another machine or a full backlog, is left to the keeper. */
static long connect_call(struct call *call)
{
    const long result = call_make(call);
    const struct descriptor socket = descriptor_inspect(call->args[0]);
    if (result == 0 || result == -EINPROGRESS) {
        note_peer(&socket, (const union address *)call->args[1]);
        descriptor_changed(call->self, &socket);
    }
    return result;
}

static long accept_call(struct call *call)
{
    const struct descriptor socket = descriptor_inspect(call->args[0]);
    const bool listening = socket_option(socket.fd, SOL_SOCKET, SO_ACCEPTCONN) == 1;
    while (listening && !descriptor_is_ready(socket.fd, POLLIN)) {
        const long result = descriptor_await(call, &socket, POLLIN);
        if (result < 0)
            return result;
    }
    return call_make(call);
}

SYSCALLS(socket_calls) = {
    SYSCALL(socket, NULL, OP_NONE, 0),
    SYSCALL(socketpair, NULL, OP_NONE, 0),
    SYSCALL(bind, bind_call, OP_CONNECT, ON_DESCRIPTOR),
    SYSCALL(listen, bind_call, OP_CONNECT, ON_DESCRIPTOR),
    SYSCALL(connect, connect_call, OP_CONNECT, ON_DESCRIPTOR),
    SYSCALL(accept, accept_call, OP_ACCEPT, ON_DESCRIPTOR),
    SYSCALL(accept4, accept_call, OP_ACCEPT, ON_DESCRIPTOR),
};
