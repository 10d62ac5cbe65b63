#include "socket.h"

#include "address.h"
#include "backlog.h"
#include "runtime/core/wait.h"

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

void socket_sent(const struct descriptor *socket, const struct msghdr *message, size_t size,
                 long result)
{
    if (result >= 0 && message->msg_name && message->msg_namelen >= sizeof(struct sockaddr_in))
        note_peer(socket, message->msg_name);
    if (socket->type == JOSTLE_STREAM_SOCKET)
        backlog_sent(socket, size, result);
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
    SYSCALL(socket, NULL, OP_NONE, CALL_MAKES_DESCRIPTOR, FAILS("socket", EMFILE)),
    PLAIN(socketpair, .pair = ARG(3), UNDO(CLOSE), FAILS("socket", EMFILE)),
    SYSCALL(bind, bind_call, OP_CONNECT, CALL_POINTS | CALL_BINDS, ON(0), .address = ARG(1)),
    SYSCALL(listen, bind_call, OP_CONNECT, CALL_POINTS, ON(0)),
    SYSCALL(connect, connect_call, OP_CONNECT, CALL_POINTS | CALL_WAITS, ON(0), .address = ARG(1)),
    SYSCALL(accept, accept_call, OP_ACCEPT, CALL_POINTS | CALL_WAITS | CALL_MAKES_DESCRIPTOR, ON(0),
            FAILS("accept", EMFILE)),
    SYSCALL(accept4, accept_call, OP_ACCEPT, CALL_POINTS | CALL_WAITS | CALL_MAKES_DESCRIPTOR,
            ON(0), FAILS("accept", EMFILE)),
};
