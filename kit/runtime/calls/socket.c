#include "socket.h"

#include "../address.h"
#include "../wait.h"

#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <poll.h>

static void note_own_port(int fd)
{
    union socket_address own = {0};
    socklen_t size = sizeof own;
    KERNEL(SYS_getsockname, fd, &own, &size);
    if (address_is_internet(&own) && own.v4.sin_port && !address_has_member_port(&own))
        world->ports[world->port_count++ % MAX_PORTS] = own.v4.sin_port;
}

static void note_peer(const struct descriptor *socket, const union socket_address *peer)
{
    bool outside = false;
    if (address_is_internet(peer)) {
        outside = !address_is_loopback(peer) || !address_has_member_port(peer);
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
        note_peer(&socket, (const union socket_address *)call->args[1]);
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
