/* Reading and writing. A call that could block is made in pieces that cannot, without changing
 * the descriptor's flags, which other processes may share. */
#include "backlog.h"
#include "file_times.h"
#include "runtime/calls/machine.h"
#include "runtime/core/access.h"
#include "runtime/core/begin.h"
#include "runtime/core/timers.h"
#include "runtime/core/turn.h"
#include "runtime/core/wait.h"
#include "socket.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/uio.h>

enum { SMALLEST_RECORD = 8 };

struct transfer {
    struct descriptor descriptor;
    struct msghdr message;
    struct iovec single;
    bool sending;
    int flags;
    size_t total;
    size_t done;
};

/* The next part of the buffers, of at most `limit` bytes. `piece` may be used to hold it. */
static struct msghdr next_part(const struct transfer *transfer, size_t limit, struct iovec *piece)
{
    struct msghdr part = transfer->message;
    if (transfer->done == 0 && transfer->total <= limit)
        return part;
    size_t skip = transfer->done;
    for (; skip >= part.msg_iov->iov_len; part.msg_iov++)
        skip -= part.msg_iov->iov_len;
    *piece = (struct iovec){(char *)part.msg_iov->iov_base + skip,
                            least(part.msg_iov->iov_len - skip, limit)};
    part.msg_iov = piece;
    part.msg_iovlen = 1;
    if (transfer->done > 0) {
        part.msg_control = NULL;
        part.msg_controllen = 0;
    }
    return part;
}

/* Being ready promises room for one page, but an empty pipe has all of its room. */
static size_t pipe_room(int fd)
{
    int queued = 1;
    KERNEL(SYS_ioctl, fd, FIONREAD, &queued);
    const long capacity = queued == 0 ? KERNEL(SYS_fcntl, fd, F_GETPIPE_SZ) : 0;
    return capacity > PIPE_BUF ? (size_t)capacity : PIPE_BUF;
}

/* A pipe polls as full while its last page still has room. */
static long attempt_unready(const struct transfer *transfer)
{
    const struct descriptor *descriptor = &transfer->descriptor;
    if (descriptor->type != JOSTLE_PIPE || !transfer->sending || transfer->total > PIPE_BUF)
        return -EAGAIN;
    const long result = KERNEL(SYS_pwritev2, descriptor->fd, transfer->message.msg_iov,
                               transfer->message.msg_iovlen, -1, 0, RWF_NOWAIT);
    return result > 0 ? result : -EAGAIN;
}

static long attempt(struct thread *self, struct transfer *transfer)
{
    const int fd = transfer->descriptor.fd;
    struct iovec piece;
    if (descriptor_is_socket(&transfer->descriptor)) {
        struct msghdr part = next_part(transfer, SIZE_MAX, &piece);
        const long result =
            runtime_call(self, transfer->sending ? SYS_sendmsg : SYS_recvmsg,
                         (const long[6]){fd, (long)&part, transfer->flags | MSG_DONTWAIT});
        if (result >= 0 && transfer->done == 0) {
            transfer->message.msg_namelen = part.msg_namelen;
            transfer->message.msg_controllen = part.msg_controllen;
            transfer->message.msg_flags = part.msg_flags;
        }
        if (transfer->sending)
            socket_sent(&transfer->descriptor, &part, transfer->total - transfer->done, result);
        else if (transfer->descriptor.type == JOSTLE_STREAM_SOCKET)
            backlog_received(&transfer->descriptor, result);
        return result;
    }
    if (!descriptor_is_ready(fd, transfer->sending ? POLLOUT : POLLIN))
        return attempt_unready(transfer);
    const bool large =
        transfer->sending && transfer->descriptor.type == JOSTLE_PIPE && transfer->total > PIPE_BUF;
    const struct msghdr part = next_part(transfer, large ? pipe_room(fd) : SIZE_MAX, &piece);
    const bool plain = part.msg_iovlen == 1;
    const long number =
        transfer->sending ? (plain ? SYS_write : SYS_writev) : (plain ? SYS_read : SYS_readv);
    return runtime_call(self, number,
                        (const long[6]){fd,
                                        plain ? (long)part.msg_iov->iov_base : (long)part.msg_iov,
                                        (long)(plain ? part.msg_iov->iov_len : part.msg_iovlen)});
}

static bool wants_more(const struct transfer *transfer)
{
    const enum jostle_descriptor type = transfer->descriptor.type;
    if (transfer->done >= transfer->total || (type != JOSTLE_PIPE && type != JOSTLE_STREAM_SOCKET))
        return false;
    return transfer->sending || (transfer->flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL;
}

static long in_pieces(struct call *call, struct transfer *transfer)
{
    const bool never_waits = transfer->flags & MSG_DONTWAIT ||
                             (!transfer->sending && (transfer->flags & (MSG_OOB | MSG_ERRQUEUE)));
    for (;;) {
        long result = attempt(call->self, transfer);
        if (result >= 0) {
            transfer->done += (size_t)result;
            descriptor_changed(call->self, &transfer->descriptor);
            if (result == 0 || !wants_more(transfer))
                return (long)transfer->done;
            continue;
        }
        if (result == -EAGAIN && never_waits)
            spin_look(call->self, call->step.site, LOOK_NANOSECONDS);
        else if (result == -EAGAIN)
            result =
                descriptor_await(call, &transfer->descriptor, transfer->sending ? POLLOUT : POLLIN);
        if (result < 0)
            return transfer->done ? (long)transfer->done : result;
    }
}

static long read_random(const struct call *call, const struct transfer *transfer)
{
    for (size_t i = 0; i < transfer->message.msg_iovlen; i++)
        machine_random(call->self, transfer->message.msg_iov[i].iov_base,
                       transfer->message.msg_iov[i].iov_len);
    return (long)transfer->total;
}

/* Whether the kernel answers at once, ready or not. */
static bool cannot_block(const struct transfer *transfer, bool socket_call)
{
    const struct descriptor *descriptor = &transfer->descriptor;
    if (descriptor_is_socket(descriptor))
        return transfer->total == 0 && !socket_call && !transfer->sending;
    if (socket_call || transfer->total == 0 || descriptor->type == JOSTLE_FILE ||
        descriptor->type == JOSTLE_NO_DESCRIPTOR)
        return true;
    if (descriptor->type == JOSTLE_OTHER_DESCRIPTOR && transfer->total < SMALLEST_RECORD)
        return true;
    /* A FIFO that has never had a writer does not poll as ready, yet reads as ended. */
    return descriptor->type == JOSTLE_PIPE &&
           !descriptor_is_ready(descriptor->fd, POLLIN | POLLOUT) &&
           (KERNEL(SYS_fcntl, descriptor->fd, F_GETFL) & O_NONBLOCK);
}

static long perform(struct call *call, struct transfer *transfer, bool socket_call)
{
    const struct msghdr *message = &transfer->message;
    if (message->msg_iovlen > IOV_MAX || (message->msg_iovlen && is_wild(message->msg_iov)))
        return call_make(call);
    for (size_t i = 0; i < message->msg_iovlen; i++)
        transfer->total += message->msg_iov[i].iov_len;
    const struct descriptor *descriptor = &transfer->descriptor;
    transfer->descriptor = descriptor_inspect(call->args[0]);
    transfer->sending = call->row->sink;
    if (descriptor->random && !transfer->sending && !socket_call)
        return read_random(call, transfer);
    if (descriptor->type != JOSTLE_FILE) {
        run_begin(call->self);
        timers_pay_descriptors();
        call_locate(call, transfer->sending ? OP_WRITE : OP_READ);
    }
    if (!cannot_block(transfer, socket_call))
        return in_pieces(call, transfer);
    const long result = call_make(call);
    if (result == -EAGAIN)
        spin_look(call->self, call->step.site, LOOK_NANOSECONDS);
    else if (result > 0 && transfer->sending)
        file_written(descriptor);
    return result;
}

static struct transfer *with_buffer(struct transfer *transfer, const struct call *call)
{
    transfer->single = (struct iovec){(void *)call->args[1], (size_t)call->args[2]};
    transfer->message.msg_iov = &transfer->single;
    transfer->message.msg_iovlen = 1;
    return transfer;
}

static long buffer_call(struct call *call)
{
    struct transfer transfer = {0};
    return perform(call, with_buffer(&transfer, call), false);
}

static long vector_call(struct call *call)
{
    struct transfer transfer = {.message = {.msg_iov = (struct iovec *)call->args[1],
                                            .msg_iovlen = (size_t)(int)call->args[2]}};
    return perform(call, &transfer, false);
}

static long address_call(struct call *call)
{
    const bool receives = call->number == SYS_recvfrom;
    socklen_t *length = receives && call->args[4] ? (socklen_t *)call->args[5] : NULL;
    struct transfer transfer = {.flags = (int)call->args[3]};
    transfer.message.msg_name = (void *)call->args[4];
    transfer.message.msg_namelen = length ? *length : receives ? 0 : (socklen_t)call->args[5];
    const long result = perform(call, with_buffer(&transfer, call), true);
    if (result >= 0 && length)
        *length = transfer.message.msg_namelen;
    return result;
}

static long message_call(struct call *call)
{
    struct msghdr *message = (struct msghdr *)call->args[1];
    if (is_wild(message))
        return call_make(call);
    struct transfer transfer = {.message = *message, .flags = (int)call->args[2]};
    const long result = perform(call, &transfer, true);
    if (result >= 0 && call->number == SYS_recvmsg)
        *message = transfer.message;
    return result;
}

/* For the calls that move data in other ways: waits until each end is ready. If the call then
 * blocks all the same, the keeper passes the turn on. */
static long when_ready(struct call *call, long source, long sink, bool never_waits)
{
    const long ends[] = {source, sink};
    for (size_t i = 0; i < COUNT_OF(ends) && !never_waits; i++) {
        const struct descriptor descriptor = descriptor_inspect(ends[i]);
        const short events = i == 0 ? POLLIN : POLLOUT;
        long result = 0;
        while (result == 0 && descriptor.type != JOSTLE_NO_DESCRIPTOR &&
               !descriptor_is_ready(descriptor.fd, events))
            result = descriptor_await(call, &descriptor, events);
        if (result < 0)
            return result;
    }
    const long result = call_make(call);
    wait_look(call->self, CHANNEL_ALL);
    return result;
}

static long recvmmsg_call(struct call *call)
{
    return when_ready(call, call->args[0], -1, call->args[3] & MSG_DONTWAIT);
}

static long sendmmsg_call(struct call *call)
{
    const long result = when_ready(call, -1, call->args[0], call->args[3] & MSG_DONTWAIT);
    const struct descriptor descriptor = descriptor_inspect(call->args[0]);
    if (result > 0)
        socket_sent(&descriptor, (const struct msghdr *)call->args[1], 0, result);
    return result;
}

static long sendfile_call(struct call *call)
{
    const long result = when_ready(call, -1, call->args[0], false);
    const struct descriptor descriptor = descriptor_inspect(call->args[0]);
    if (descriptor_is_socket(&descriptor))
        socket_sent(&descriptor, &(struct msghdr){0}, (size_t)call->args[3], result);
    else if (result > 0)
        file_written(&descriptor);
    return result;
}

static long splice_call(struct call *call)
{
    const bool tee = call->number == SYS_tee;
    return when_ready(call, call->args[0], call->args[tee ? 1 : 2],
                      call->args[tee ? 3 : 5] & SPLICE_F_NONBLOCK);
}

#define MOVES (CALL_POINTS | CALL_WAITS)

SYSCALLS(transfer_calls) = {
    SYSCALL(read, buffer_call, OP_READ, MOVES | CALL_SHAREABLE | CALL_NEEDS_STORAGE, READS(0),
            UNDO(IF_OWN), FAILS("read", EIO)),
    SYSCALL(readv, vector_call, OP_READ, MOVES | CALL_SHAREABLE | CALL_NEEDS_STORAGE, READS(0),
            UNDO(IF_OWN), FAILS("read", EIO)),
    SYSCALL(write, buffer_call, OP_WRITE, MOVES | CALL_NEEDS_STORAGE, WRITES(0), UNDO(IF_OWN),
            FAILS("write", ENOSPC)),
    SYSCALL(writev, vector_call, OP_WRITE, MOVES | CALL_NEEDS_STORAGE, WRITES(0), UNDO(IF_OWN),
            FAILS("write", ENOSPC)),
    SYSCALL(recvfrom, address_call, OP_READ, MOVES, READS(0), UNDO(IF_OWN)),
    SYSCALL(sendto, address_call, OP_WRITE, MOVES, WRITES(0), .address = ARG(4), UNDO(IF_OWN)),
    SYSCALL(recvmsg, message_call, OP_READ, MOVES, READS(0)),
    SYSCALL(sendmsg, message_call, OP_WRITE, MOVES, WRITES(0), .message = ARG(1)),
    SYSCALL(recvmmsg, recvmmsg_call, OP_READ, MOVES, READS(0)),
    SYSCALL(sendmmsg, sendmmsg_call, OP_WRITE, MOVES, WRITES(0), .message = ARG(1)),
    SYSCALL(sendfile, sendfile_call, OP_WRITE, MOVES, WRITES(0), .source = ARG(1)),
    SYSCALL(splice, splice_call, OP_READ, MOVES, READS(0), .sink = ARG(2)),
    SYSCALL(tee, splice_call, OP_READ, MOVES, READS(0), .sink = ARG(1)),
};
