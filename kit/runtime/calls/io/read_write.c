/* read, write, and their forms for vectors, addresses and messages. */
#include "file_times.h"
#include "kernel_files.h"
#include "runtime/calls/machine.h"
#include "runtime/core/access.h"
#include "runtime/core/clock.h"
#include "runtime/core/injection.h"
#include "runtime/core/signals.h"
#include "socket.h"
#include "timer_descriptors.h"
#include "transfer.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

/* An eventfd, a timerfd, a signalfd and the like refuse a smaller buffer. */
enum { SMALLEST_RECORD = 8 };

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
    const struct descriptor *descriptor = &transfer->awaited.descriptor;
    if (descriptor_is_socket(descriptor))
        return false;
    return socket_call || transfer->total == 0 || descriptor->type == JOSTLE_FILE ||
           descriptor->type == JOSTLE_NO_DESCRIPTOR ||
           (descriptor->type == JOSTLE_OTHER_DESCRIPTOR && transfer->total < SMALLEST_RECORD);
}

static void note_pipe_write(const struct descriptor *pipe, size_t size)
{
    if (size > PIPE_BUF && !descriptor_queued(pipe->fd, FIONREAD))
        descriptor_note(pipe, FACT_LARGE_WRITES);
    else if (size <= PIPE_BUF && descriptor_has(pipe, FACT_LARGE_WRITES))
        known_add(pipe->device, pipe->inode)->facts &= (uint16_t)~FACT_LARGE_WRITES;
}

/* What describe_transfer needs to know later. */
static void note_use(const struct transfer *transfer)
{
    const struct descriptor *descriptor = &transfer->awaited.descriptor;
    if (!descriptor_is_stream(descriptor) || !injection_wants(JOSTLE_CALL))
        return;
    if (!transfer->sending && (transfer->flags & MSG_PEEK))
        descriptor_note(descriptor, FACT_COUNTED);
    if (transfer->sending && descriptor->type == JOSTLE_PIPE)
        note_pipe_write(descriptor, transfer->total);
}

static bool add_sizes(const struct iovec *buffers, size_t count, size_t *total)
{
    if (count > IOV_MAX || (count && is_wild(buffers)))
        return false;
    for (size_t i = 0; i < count; i++)
        *total = add_saturating(*total, buffers[i].iov_len);
    return *total <= SSIZE_MAX;
}

static long perform(struct call *call, struct transfer *transfer, bool socket_call)
{
    const struct msghdr *message = &transfer->message;
    struct descriptor *descriptor = &transfer->awaited.descriptor;
    if (!add_sizes(message->msg_iov, message->msg_iovlen, &transfer->total))
        return call_make(call);
    if (!transfer->awaited.held)
        *descriptor = descriptor_inspect(call->args[0]);
    transfer->sending = call->row->sink;
    if (descriptor->random && !transfer->sending && !socket_call)
        return read_random(call, transfer);
    if (descriptor->type != JOSTLE_FILE) {
        run_begin(call->self);
        timer_descriptors_pay();
        call_locate(call, transfer->sending ? OP_WRITE : OP_READ);
        note_use(transfer);
    } else if (!transfer->sending) {
        kernel_file_reading(descriptor);
    }
    /* A write of nothing sends an empty datagram, but a writev of nothing does not. */
    const bool skipped = !socket_call && transfer->total == 0 && call->number != SYS_write;
    if (skipped || cannot_block(transfer, socket_call)) {
        const long result = call_make(call);
        if (result > 0 && transfer->sending)
            file_written(descriptor);
        else if (result > 0)
            file_read(descriptor);
        descriptor_charge_copy(call->self, result);
        return result;
    }
    return transfer_in_pieces(call, transfer);
}

static long buffer_call(struct call *call)
{
    struct iovec buffer = {(void *)call->args[1], (size_t)call->args[2]};
    struct transfer transfer = {.message = {.msg_iov = &buffer, .msg_iovlen = 1}};
    return perform(call, &transfer, false);
}

static long vector_call(struct call *call)
{
    struct transfer transfer = {.message = {.msg_iov = (struct iovec *)call->args[1],
                                            .msg_iovlen = (size_t)(int)call->args[2]}};
    return perform(call, &transfer, false);
}

/* At an offset of -1 these are readv and writev. */
static long flagged_vector_call(struct call *call)
{
    if (call->args[3] == -1 && !(call->args[5] & RWF_NOWAIT))
        return vector_call(call);
    const struct descriptor descriptor = descriptor_inspect(call->args[0]);
    timer_descriptors_pay();
    const long result = call_make(call);
    if (result > 0 && call->row->sink)
        file_written(&descriptor);
    else if (result > 0 && descriptor.type == JOSTLE_OTHER_DESCRIPTOR)
        timer_descriptors_read(descriptor.fd, (const struct iovec *)call->args[1]);
    if (result > 0 && descriptor.type != JOSTLE_FILE)
        descriptor_changed(call->self, &descriptor);
    return result;
}

static long address_call(struct call *call)
{
    const bool receives = call->row->source;
    socklen_t *length = receives && call->args[4] ? (socklen_t *)call->args[5] : NULL;
    if (receives && call->args[4] && is_wild(length))
        return call_make(call);
    struct iovec buffer = {(void *)call->args[1], least((size_t)call->args[2], INT_MAX)};
    struct transfer transfer = {.message = {.msg_name = (void *)call->args[4],
                                            .msg_namelen = length     ? *length
                                                           : receives ? 0
                                                                      : (socklen_t)call->args[5],
                                            .msg_iov = &buffer,
                                            .msg_iovlen = 1},
                                .flags = (int)call->args[3]};
    if (!receives && call->args[4] &&
        transfer.message.msg_namelen > sizeof(struct sockaddr_storage))
        return call_make(call); /* sendto refuses what sendmsg would cut */
    const long result = perform(call, &transfer, true);
    if (result >= 0 && length)
        *length = transfer.message.msg_namelen;
    return result;
}

static long move_message(struct call *call, struct transfer *transfer, struct msghdr *message,
                         int flags)
{
    *transfer = (struct transfer){.awaited = {.descriptor = transfer->awaited.descriptor,
                                              .held = transfer->awaited.held,
                                              .number = transfer->awaited.number},
                                  .message = *message,
                                  .flags = flags,
                                  .keeps_error = transfer->keeps_error};
    const long result = perform(call, transfer, true);
    if (result >= 0 && call->row->source) {
        message->msg_namelen = transfer->message.msg_namelen;
        message->msg_controllen = transfer->message.msg_controllen;
        message->msg_flags = transfer->message.msg_flags;
    }
    return result;
}

static long message_call(struct call *call)
{
    struct msghdr *message = (struct msghdr *)call->args[1];
    return is_wild(message)
               ? call_make(call)
               : move_message(call, &(struct transfer){0}, message, (int)call->args[2]);
}

/* As the kernel does it, one message at a time. recvmmsg looks at its timeout only between them. */
static long messages_call(struct call *call)
{
    struct mmsghdr *messages = (struct mmsghdr *)call->args[1];
    struct timespec *limit = call->row->source ? (struct timespec *)call->args[4] : NULL;
    const size_t wanted = least((unsigned)call->args[2], call->row->sink ? IOV_MAX : UINT_MAX);
    const struct descriptor socket = descriptor_inspect(call->args[0]);
    if (is_wild(messages) || !descriptor_is_socket(&socket) ||
        (limit && (is_wild(limit) || !timespec_is_valid(limit))))
        return call_make(call);
    if (call->row->source && !(call->args[3] & MSG_ERRQUEUE) &&
        (descriptor_poll(socket.fd, 0) & POLLERR)) {
        const int error = socket_option(socket.fd, SOL_SOCKET, SO_ERROR); /* it comes before data */
        if (error > 0)
            return -error;
    }
    const uint64_t deadline =
        limit ? clock_deadline(CLOCK_MONOTONIC, false, from_timespec(limit)) : TIME_NEVER;
    struct transfer transfer = {0};
    size_t count = 0;
    for (int flags = (int)call->args[3]; count < wanted && (count == 0 || now() < deadline);) {
        struct msghdr *message = &messages[count].msg_hdr;
        size_t size = 0;
        if (!add_sizes(message->msg_iov, message->msg_iovlen, &size))
            return count ? (long)count : call_make(call);
        const long result = move_message(call, &transfer, message, flags & ~MSG_WAITFORONE);
        if (result < 0)
            return count ? (long)count : result;
        messages[count++].msg_len = (unsigned)result;
        transfer.keeps_error = call->row->source;
        if (limit && deadline != TIME_NEVER)
            *limit = to_timespec(time_until(deadline));
        if (call->row->sink ? (size_t)result < size : (message->msg_flags & MSG_OOB) != 0)
            break;
        if (call->row->source && (flags & MSG_WAITFORONE))
            flags |= MSG_DONTWAIT;
    }
    return (long)count;
}

/* A write that blocks moves all of its bytes, unless a handler or a timeout ends it. */
static bool write_may_stop(const struct call *call, const struct descriptor *sink, int flags)
{
    return (flags & MSG_DONTWAIT) || descriptor_is_nonblocking(sink->fd) ||
           signals_that_may_arrive(call->self) ||
           (descriptor_is_socket(sink) && socket_timeout(sink->fd, true));
}

/* pipe(7) keeps a write of up to PIPE_BUF bytes whole, and so its reader gets it whole. */
static void describe_transfer(const struct call *call, struct jostle_event *event)
{
    if (call->row->handler == buffer_call && call->args[2] == 0)
        event->shortage = NULL;
    if (event->descriptor != JOSTLE_PIPE && event->descriptor != JOSTLE_STREAM_SOCKET)
        return;
    const struct descriptor stream = descriptor_inspect(call->args[0]);
    const bool sending = call->row->sink, has_flags = call->row->handler == address_call;
    const int flags = has_flags ? (int)call->args[3] : 0;
    const bool vector = call->row->handler == vector_call;
    size_t size = vector ? 0 : (size_t)call->args[2];
    if (vector &&
        !add_sizes((const struct iovec *)call->args[1], (size_t)(int)call->args[2], &size))
        return;
    if ((flags & (MSG_WAITALL | MSG_OOB | MSG_PEEK | MSG_ERRQUEUE)) ||
        descriptor_has(&stream, FACT_COUNTED))
        return;
    if (stream.type == JOSTLE_PIPE && size <= PIPE_BUF)
        return;
    if (sending)
        event->may_be_short = write_may_stop(call, &stream, flags);
    else if (stream.type == JOSTLE_PIPE)
        event->may_be_short =
            descriptor_has(&stream, FACT_LARGE_WRITES) && descriptor_queued(stream.fd, FIONREAD);
    else
        event->may_be_short = socket_low_water(stream.fd) == 1;
}

#define MOVES (CALL_POINTS | CALL_WAITS)
#define STREAMS .describe = describe_transfer, UNDO(IF_OWN)

SYSCALLS(read_write_calls) = {
    SYSCALL(read, buffer_call, OP_READ, MOVES | CALL_SHAREABLE | CALL_NEEDS_STORAGE, READS(0),
            STREAMS, FAILS("read", EIO)),
    SYSCALL(readv, vector_call, OP_READ, MOVES | CALL_SHAREABLE | CALL_NEEDS_STORAGE, READS(0),
            STREAMS, FAILS("read", EIO)),
    SYSCALL(write, buffer_call, OP_WRITE, MOVES | CALL_NEEDS_STORAGE, WRITES(0), STREAMS,
            FAILS("write", ENOSPC)),
    SYSCALL(writev, vector_call, OP_WRITE, MOVES | CALL_NEEDS_STORAGE, WRITES(0), STREAMS,
            FAILS("write", ENOSPC)),
    SYSCALL(preadv2, flagged_vector_call, OP_READ, CALL_WAITS | CALL_NEEDS_STORAGE, READS(0),
            FAILS("read", EIO)),
    SYSCALL(pwritev2, flagged_vector_call, OP_WRITE, CALL_WAITS | CALL_NEEDS_STORAGE, WRITES(0),
            FAILS("write", ENOSPC)),
    SYSCALL(recvfrom, address_call, OP_READ, MOVES, READS(0), STREAMS),
    SYSCALL(sendto, address_call, OP_WRITE, MOVES, WRITES(0), .address = ARG(4), STREAMS),
    SYSCALL(recvmsg, message_call, OP_READ, MOVES, READS(0), UNDO(IN_COPY)),
    SYSCALL(sendmsg, message_call, OP_WRITE, MOVES, WRITES(0), .message = ARG(1), UNDO(IN_COPY)),
    SYSCALL(recvmmsg, messages_call, OP_READ, MOVES, READS(0)),
    SYSCALL(sendmmsg, messages_call, OP_WRITE, MOVES, WRITES(0), .message = ARG(1)),
};
