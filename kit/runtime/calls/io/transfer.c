#include "transfer.h"

#include "backlog.h"
#include "outside.h"
#include "runtime/calls/side_effects.h"

#include "runtime/core/turn.h"
#include "socket.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

static const struct descriptor *descriptor_of(const struct transfer *transfer)
{
    return &transfer->awaited.descriptor;
}

struct msghdr transfer_next_part(const struct transfer *transfer, size_t limit,
                                 struct iovec piece[PIECE_BUFFERS])
{
    struct msghdr part = transfer->given;
    if (transfer->done == 0 && transfer->total <= limit)
        return part;
    size_t skip = transfer->done, count = 0;
    for (size_t i = 0; i < part.msg_iovlen && count < PIECE_BUFFERS && limit > 0; i++) {
        const struct iovec buffer = part.msg_iov[i];
        const size_t skipped = least(skip, buffer.iov_len),
                     size = least(buffer.iov_len - skipped, limit);
        skip -= skipped;
        limit -= size;
        if (size > 0)
            piece[count++] = (struct iovec){(char *)buffer.iov_base + skipped, size};
    }
    part.msg_iov = piece;
    part.msg_iovlen = count;
    if (transfer->done > 0 && transfer->sending) {
        part.msg_control = part.msg_name = NULL;
        part.msg_controllen = part.msg_namelen = 0;
    }
    return part;
}

/* Outside the runtime, where a signal that it raises is handled at once. `self` is NULL if it is
 * made for a thread that is blocked. */
static long make(struct thread *self, const struct transfer *transfer, long number,
                 const long args[6])
{
    /* A signal that has come since the call first slept must still end its next sleep. */
    const bool goes_on = transfer->awaited.held && (transfer->sending || transfer->enough > 1);
    if (self && !goes_on && !side_effects_send_signals() && !held_has_moved(transfer->awaited.held))
        return runtime_call(self, number, args);
    if (self)
        runtime_mask(self);
    return KERNEL(number, args[0], args[1], args[2]);
}

static long attempt_send(struct thread *self, struct transfer *transfer)
{
    const struct descriptor *socket = descriptor_of(transfer);
    struct iovec piece[PIECE_BUFFERS];
    const struct msghdr part = transfer_next_part(transfer, SIZE_MAX, piece);
    /* A Unix socket raises no SIGPIPE for a writer that has slept. */
    const int quiet =
        !self || transfer->done > 0 || (transfer->awaited.has_slept && !socket_is_tcp(socket))
            ? MSG_NOSIGNAL
            : 0;
    const long result =
        make(self, transfer, SYS_sendmsg,
             (const long[6]){socket->fd, (long)&part, transfer->flags | quiet | MSG_DONTWAIT});
    transfer_note_message(transfer, &part, result);
    if (result == -EINPROGRESS || result > 0) /* TCP Fast Open has started to connect */
        transfer->flags &= ~MSG_FASTOPEN;
    const bool waits = result == -EINPROGRESS && !(transfer->flags & MSG_DONTWAIT) &&
                       !descriptor_is_nonblocking(socket->fd);
    return waits ? -EAGAIN : result;
}

long transfer_note_message(struct transfer *transfer, const struct msghdr *part, long result)
{
    const struct descriptor *socket = descriptor_of(transfer);
    if (transfer->sending) {
        socket_sent(socket, part, transfer->total - transfer->done, transfer->flags, result);
        return result;
    }
    if (socket->type == JOSTLE_STREAM_SOCKET)
        backlog_received(socket, result);
    if (result < 0 || (result == 0 && transfer->done > 0))
        return result;
    transfer->message.msg_namelen = part->msg_namelen;
    transfer->message.msg_controllen = part->msg_controllen;
    transfer->message.msg_flags = part->msg_flags;
    if (socket_received(socket, part))
        transfer->enough = 0;
    if (!(transfer->flags & MSG_PEEK) || result == 0 || (size_t)result >= transfer->enough ||
        descriptor_is_ready(socket->fd, transfer->loan || !edition_has(SINCE_REAL_TRANSFERS)
                                            ? POLLRDHUP | POLLPRI
                                            : POLLRDHUP))
        return result;
    transfer->peeked = (size_t)result;
    return -EAGAIN;
}

static long attempt_receive(struct thread *self, struct transfer *transfer)
{
    const int fd = descriptor_of(transfer)->fd;
    if (transfer->done > 0 && descriptor_queued(fd, SIOCATMARK))
        return 0; /* a receive stops short of urgent data */
    struct iovec piece[PIECE_BUFFERS];
    struct msghdr part = transfer_next_part(transfer, SIZE_MAX, piece);
    const long result = make(self, transfer, SYS_recvmsg,
                             (const long[6]){fd, (long)&part, transfer->flags | MSG_DONTWAIT});
    return transfer_note_message(transfer, &part, result);
}

static long attempt_socket(struct thread *self, struct transfer *transfer)
{
    /* TCP keeps an error for the next call, if this one has something to return. */
    const struct descriptor *socket = descriptor_of(transfer);
    if (transfer->done > 0 && descriptor_poll(socket->fd, 0) == (POLLERR | POLLHUP) &&
        socket_is_tcp(socket) && (transfer->sending || !descriptor_queued(socket->fd, FIONREAD)))
        return 0;
    if (transfer->keeps_error && (descriptor_poll(socket->fd, 0) & POLLERR) &&
        (socket->type == JOSTLE_MESSAGE_SOCKET || !descriptor_queued(socket->fd, FIONREAD)))
        return -EIO;
    /* A Unix socket's writer that has slept sees an error before it sees the shutdown. */
    if (transfer->sending && transfer->awaited.has_slept &&
        (descriptor_poll(socket->fd, 0) & POLLERR) && !socket_is_tcp(socket)) {
        const int error = socket_option(socket->fd, SOL_SOCKET, SO_ERROR);
        if (error > 0)
            return -error;
    }
    return transfer->sending ? attempt_send(self, transfer) : attempt_receive(self, transfer);
}

/* Being ready promises room for one page, but an empty pipe has all of its room. */
static size_t pipe_room(int fd)
{
    const long capacity = descriptor_queued(fd, FIONREAD) ? 0 : KERNEL(SYS_fcntl, fd, F_GETPIPE_SZ);
    return capacity > PIPE_BUF ? (size_t)capacity : PIPE_BUF;
}

bool transfer_fits_pipe(const struct transfer *transfer)
{
    const int fd = descriptor_of(transfer)->fd;
    return descriptor_is_ready(fd, POLLOUT) && transfer->total - transfer->done <= pipe_room(fd);
}

/* Reads or writes at most `limit` bytes. */
static long move(struct thread *self, const struct transfer *transfer, size_t limit,
                 bool forbids_blocking)
{
    struct iovec piece[PIECE_BUFFERS];
    const struct msghdr part = transfer_next_part(transfer, limit, piece);
    const bool plain = part.msg_iovlen == 1;
    const long number =
        transfer->sending ? (plain ? SYS_write : SYS_writev) : (plain ? SYS_read : SYS_readv);
    const long args[6] = {descriptor_of(transfer)->fd,
                          plain ? (long)part.msg_iov->iov_base : (long)part.msg_iov,
                          (long)(plain ? part.msg_iov->iov_len : part.msg_iovlen)};
    if (!forbids_blocking)
        return make(self, transfer, number, args);
    if (self && descriptor_of(transfer)->type != JOSTLE_OTHER_DESCRIPTOR)
        runtime_mask(self); /* for SIGPIPE */
    return descriptor_without_blocking((int)args[0], number, args);
}

/* A background job that reads its terminal gets SIGTTIN or EIO at once, with or without input. A
 * read of nothing has the kernel decide. Gives the error, or -EAGAIN. */
static long apply_job_control(struct thread *self, const struct transfer *transfer)
{
    const int fd = descriptor_of(transfer)->fd;
    pid_t foreground = 0;
    if (!self || KERNEL(SYS_ioctl, fd, TIOCGPGRP, &foreground) != 0 || foreground <= 0 ||
        foreground == KERNEL(SYS_getpgrp))
        return -EAGAIN;
    const long result = make(self, transfer, SYS_read, (const long[6]){fd});
    return result < 0 ? result : -EAGAIN;
}

/* Poll is only a rough guide. A pipe polls as full while its last page has room, a FIFO that never
 * had a writer as empty though it reads as ended, and a descriptor that cannot be read at all as
 * not ready. So where that can be done unseen, the call itself is tried. */
static long attempt_file(struct thread *self, const struct transfer *transfer)
{
    const struct descriptor *file = descriptor_of(transfer);
    const bool pipe = file->type == JOSTLE_PIPE, sending = transfer->sending;
    const bool ready = descriptor_is_ready(file->fd, sending ? POLLOUT : POLLIN);
    if (file->type == JOSTLE_TERMINAL && !sending) {
        const size_t available =
            transfer->awaited.is_over ? descriptor_queued(file->fd, FIONREAD) : 0;
        return ready || available ? move(self, transfer, available ? available : SIZE_MAX, false)
                                  : apply_job_control(self, transfer);
    }
    if (ready && (!sending || (pipe && transfer->total <= PIPE_BUF)))
        return move(self, transfer, SIZE_MAX, false);
    if (pipe && !sending && !descriptor_has(file, FACT_NAMED_PIPE) && !outside_can_wake(file))
        return -EAGAIN;
    if (!outside_may_share(file) || descriptor_is_nonblocking(file->fd))
        return move(self, transfer, SIZE_MAX, true);
    if (ready)
        return move(self, transfer, pipe ? pipe_room(file->fd) : SIZE_MAX, false);
    if (!pipe || !sending || transfer->total > PIPE_BUF)
        return -EAGAIN;
    const long result = KERNEL(SYS_pwritev2, file->fd, transfer->given.msg_iov,
                               transfer->given.msg_iovlen, -1, 0, RWF_NOWAIT);
    return result > 0 ? result : -EAGAIN;
}

long transfer_attempt(struct thread *self, struct transfer *transfer)
{
    if (transfer->has_result) {
        transfer->has_result = false;
        return transfer->result;
    }
    return descriptor_is_socket(descriptor_of(transfer)) ? attempt_socket(self, transfer)
                                                         : attempt_file(self, transfer);
}
