/* A transfer from its start to its end, and its waits between the pieces. */
#include "backlog.h"
#include "runtime/calls/scratch.h"
#include "runtime/calls/side_effects.h"
#include "runtime/calls/stand_in.h"
#include "runtime/core/access.h"
#include "runtime/core/clock.h"
#include "runtime/core/signals.h"
#include "socket.h"
#include "tcp_delays.h"
#include "terminal.h"
#include "timer_descriptors.h"
#include "transfer.h"

#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>

struct loan {
    struct stand_in *stand_in;
    struct msghdr part;
    struct iovec piece[PIECE_BUFFERS];
};

static bool can_have_rivals(const struct transfer *transfer)
{
    return transfer->awaited.descriptor.type ==
           (transfer->sending ? JOSTLE_PIPE : JOSTLE_MESSAGE_SOCKET);
}

static bool has_rivals(const struct transfer *transfer)
{
    return can_have_rivals(transfer) && descriptor_has(&transfer->awaited.descriptor, FACT_RIVALS);
}

/* A second writer of a pipe, or a peek that would use up a datagram's wakeup. Those who are waiting
 * already get their stand-ins first. */
static void note_rivals(struct thread *self, const struct transfer *transfer)
{
    const struct descriptor *descriptor = &transfer->awaited.descriptor;
    if (!can_have_rivals(transfer) || has_rivals(transfer) || !edition_has(SINCE_REAL_TRANSFERS))
        return;
    const uint64_t channel = descriptor_channel(descriptor);
    bool found = transfer->flags & MSG_PEEK;
    if (transfer->sending)
        LIST_FOR_EACH (thread, &world->watching, LINK_QUEUE)
            found |= thread->key == channel && record_of(thread)->operation == OP_WRITE;
    if (found) {
        descriptor_note(descriptor, FACT_RIVALS);
        wait_look(self, channel);
    }
}

/* Whether the kernel must have a real sleeper for this wait:
 * - SIGIO is sent or not by whether one is there.
 * - Unlike a sleeper, a write that gives up makes an edge on a pipe.
 * - Writers of Unix messages are woken one at a time, and not by every change.
 * - So are those that note_rivals has found, and one may be left asleep though it could go on.
 * - A sleeper holds the descriptors that it is passing.
 * - TCP wakes a peek, a receive of nothing and one with a low-water mark at any news. */
static bool needs_sleeper(const struct transfer *transfer)
{
    const struct descriptor *descriptor = &transfer->awaited.descriptor;
    const bool signals = side_effects_can_signal(descriptor->fd);
    if (!edition_has(SINCE_REAL_TRANSFERS))
        return false;
    if (has_rivals(transfer))
        return true;
    if (descriptor->type == JOSTLE_PIPE)
        return signals || (transfer->sending && descriptor_has(descriptor, FACT_EDGES));
    if (!descriptor_is_socket(descriptor) || transfer->keeps_error)
        return false;
    if (transfer->sending)
        return (signals || descriptor->type == JOSTLE_MESSAGE_SOCKET ||
                (transfer->given.msg_controllen && !transfer->done)) &&
               socket_option(descriptor->fd, SOL_SOCKET, SO_DOMAIN) == AF_UNIX;
    return signals || ((transfer->total == 0 || (transfer->flags & MSG_PEEK) ||
                        socket_low_water(descriptor->fd) > 1) &&
                       socket_is_tcp(descriptor));
}

/* The inode of the socket on which a thread waits for a further message of a recvmmsg, or 0. */
THREAD_STATE(uint64_t, batch_socket_of);

/* Unless a peek is its rival, such a thread has no stand-in, which would use up the socket's error.
 * So a later reader's would be served ahead of it. */
static bool would_jump_queue(const struct transfer *transfer)
{
    const struct descriptor *descriptor = &transfer->awaited.descriptor;
    if (transfer->sending || descriptor->type != JOSTLE_MESSAGE_SOCKET)
        return false;
    LIST_FOR_EACH (thread, &world->live, LINK_LIVE)
        if (*batch_socket_of(thread) == descriptor->inode)
            return true;
    return false;
}

static bool can_lend(const struct transfer *transfer)
{
    return needs_sleeper(transfer) && !would_jump_queue(transfer) &&
           !descriptor_is_nonblocking(transfer->awaited.descriptor.fd);
}

static void lend(struct thread *waiter, struct transfer *transfer)
{
    const struct descriptor *descriptor = &transfer->awaited.descriptor;
    struct loan *loan = transfer->loan = scratch_take(sizeof *loan);
    *batch_socket_of(waiter) = 0;
    loan->part = transfer_next_part(transfer, SIZE_MAX, loan->piece);
    if (!transfer->sending && (transfer->total == 0 || socket_low_water(descriptor->fd) > 1))
        tcp_delays_await_acknowledgement(descriptor->fd);
    if (descriptor_is_socket(descriptor))
        loan->stand_in =
            stand_in_start(waiter, transfer->sending ? SYS_sendmsg : SYS_recvmsg,
                           (const long[6]){descriptor->fd, (long)&loan->part, transfer->flags});
    else
        loan->stand_in = stand_in_start(
            waiter, transfer->sending ? SYS_writev : SYS_readv,
            (const long[6]){descriptor->fd, (long)loan->part.msg_iov, (long)loan->part.msg_iovlen});
}

/* Keeps the result of an attempt that was made for the waiter. False if it has to make its own. */
static bool keep_result(struct transfer *transfer, long result)
{
    transfer->result = result;
    /* The waiter gets an EPIPE again for itself, and its signal with it. */
    return transfer->has_result = result != -EAGAIN && result != -EINTR && result != -EPIPE;
}

/* The reader of a Unix stream looks for a signal before it looks at what has woken it. */
static bool misses_end(const struct transfer *transfer)
{
    const struct awaited *awaited = &transfer->awaited;
    if (transfer->sending || !awaited->has_slept ||
        awaited->descriptor.type != JOSTLE_STREAM_SOCKET || socket_is_tcp(&awaited->descriptor))
        return false;
    const struct thread *self = awaited->thread;
    const struct process *process = process_of(self);
    const uint64_t restarting = awaited->deadline == TIME_NEVER ? process->restarting : 0;
    return process->taker == self->index + 1 &&
           (signals_pending(self, self->mask) & process->handled & ~restarting);
}

static bool end_loan(struct transfer *transfer, bool signalled)
{
    const struct descriptor *descriptor = &transfer->awaited.descriptor;
    struct loan *loan = transfer->loan;
    long result = stand_in_end(&loan->stand_in);
    if (transfer->keeps_error && result < 0 && result != -EAGAIN && result != -EINTR)
        note_once(NOTE_DOUBT, 0,
                  "a socket failed under both a recvmmsg and a MSG_PEEK, and jostle could not keep "
                  "the error for the next call as Linux does; try --mode free as well");
    if (descriptor_is_socket(descriptor))
        result = transfer_note_message(transfer, &loan->part, result);
    /* A short count is final, unless it comes of a socket's timeout, which ran on the real clock;
     * of a piece that was not the last; or of a pipe's closing, which calls for SIGPIPE. */
    const bool goes_on = transfer->awaited.deadline != TIME_NEVER ||
                         transfer->given.msg_iovlen > PIECE_BUFFERS ||
                         descriptor->type == JOSTLE_PIPE;
    if (result > 0 && (signalled || !goes_on))
        transfer->enough = 0;
    scratch_give_back(loan);
    transfer->loan = NULL;
    if (result == 0 && misses_end(transfer)) {
        transfer->result = -EINTR;
        return transfer->has_result = true;
    }
    return keep_result(transfer, result);
}

/* A receive that would wait gives 0 instead on a datagram socket that has been shut down. */
static bool is_shut_down(const struct transfer *transfer, short events)
{
    return !transfer->sending && transfer->awaited.descriptor.type == JOSTLE_MESSAGE_SOCKET &&
           (events & POLLRDHUP);
}

/* For a descriptor that polls as ready though the call would still block. */
static bool attempt_for_waiter(struct transfer *transfer)
{
    const struct awaited *awaited = &transfer->awaited;
    const short events =
        descriptor_poll(awaited->descriptor.fd, (short)(awaited->events | POLLRDHUP));
    if (transfer->has_result || !events)
        return transfer->has_result;
    keep_result(transfer, transfer_attempt(NULL, transfer));
    return transfer->result != -EAGAIN || is_shut_down(transfer, events);
}

/* A Unix stream polls as writable only once three quarters of its buffer are free. But its writer
 * also wakes for a shutdown, and for input, and then uses whatever room there is. */
static bool is_writer_stirred(struct transfer *transfer)
{
    const int fd = transfer->awaited.descriptor.fd;
    const size_t input = transfer->input;
    const short ends = transfer->ends;
    transfer->input = descriptor_queued(fd, FIONREAD);
    transfer->ends = descriptor_poll(fd, POLLOUT | POLLRDHUP);
    /* With no buffer, this sends nothing. */
    return (transfer->ends & ~(ends & POLLRDHUP)) || transfer->input > input ||
           KERNEL(SYS_sendto, fd, NULL, 1, MSG_DONTWAIT | MSG_NOSIGNAL, NULL, 0) == -EPIPE;
}

/* TCP does not poll as readable for an urgent byte alone. But that wakes a reader, which throws it
 * away and sleeps on. */
static bool is_ready_or_skips_urgent(struct transfer *transfer)
{
    const struct awaited *awaited = &transfer->awaited;
    const bool skips = !transfer->sending && awaited->descriptor.type == JOSTLE_STREAM_SOCKET &&
                       edition_has(SINCE_REAL_TRANSFERS);
    if (transfer->has_result)
        return true;
    const short events =
        descriptor_poll(awaited->descriptor.fd, (short)(awaited->events | (skips ? POLLPRI : 0)));
    if (events != POLLPRI)
        return events != 0;
    keep_result(transfer, transfer_attempt(NULL, transfer));
    return transfer->result != -EAGAIN;
}

/* A stand-in that came now would use that room, where the writer that it stands for sleeps on. */
static bool sleeps_beside_room(const struct transfer *transfer)
{
    const int fd = transfer->awaited.descriptor.fd;
    return transfer->test == is_writer_stirred &&
           (long)descriptor_queued(fd, SIOCOUTQ) < socket_option(fd, SOL_SOCKET, SO_SNDBUF);
}

static bool is_over(struct awaited *awaited)
{
    struct transfer *transfer = (struct transfer *)awaited;
    if (!transfer->loan && (side_effects_send_signals() || has_rivals(transfer)) &&
        record_of(awaited->thread)->state == THREAD_BLOCKED && can_lend(transfer) &&
        !sleeps_beside_room(transfer))
        lend(awaited->thread, transfer);
    if (transfer->loan)
        return stand_in_is_done(transfer->loan->stand_in);
    return transfer->test ? transfer->test(transfer) : is_ready_or_skips_urgent(transfer);
}

static bool leave(struct wait *wait, bool signalled)
{
    struct transfer *transfer = (struct transfer *)wait;
    struct awaited *awaited = &transfer->awaited;
    awaited->descriptor.fd = held_descriptor(awaited->held, awaited->number);
    if (transfer->loan)
        return end_loan(transfer, signalled);
    if (transfer->has_result)
        return true;
    /* A signal stirs such a writer too. */
    if (!signalled || transfer->test != is_writer_stirred ||
        !keep_result(transfer, transfer_attempt(NULL, transfer)))
        return false;
    transfer->enough = 0;
    return true;
}

static bool has_input(struct awaited *awaited)
{
    return descriptor_is_ready(awaited->descriptor.fd, POLLIN) ||
           descriptor_queued(awaited->descriptor.fd, FIONREAD);
}

static void plan(struct transfer *transfer)
{
    const struct descriptor *descriptor = &transfer->awaited.descriptor;
    struct terminal_timing timing;
    transfer->given = transfer->message;
    transfer->awaited.events = transfer->sending ? POLLOUT : POLLIN;
    if (transfer->sending) {
        transfer->enough = descriptor_is_stream(descriptor) || descriptor->type == JOSTLE_TERMINAL
                               ? transfer->total
                               : 0;
    } else if (descriptor->type == JOSTLE_STREAM_SOCKET &&
               !(transfer->flags & (MSG_OOB | MSG_ERRQUEUE))) {
        transfer->enough = transfer->flags & MSG_WAITALL
                               ? transfer->total
                               : least(transfer->total, socket_low_water(descriptor->fd));
        if (transfer->enough > 1 && (transfer->flags & MSG_PEEK) && !socket_is_tcp(descriptor))
            transfer->enough = 0;
    } else if (descriptor->type == JOSTLE_TERMINAL &&
               terminal_read_timing(descriptor->fd, &timing)) {
        transfer->enough = least(transfer->total, timing.least_bytes);
        transfer->patience = timing.patience;
        transfer->awaited.is_over = has_input;
        if (timing.least_bytes == 0)
            transfer->awaited.deadline = now() + timing.patience;
    }
}

/* Linux reads the list of buffers once, so the target may reuse it while the call sleeps. */
static void copy_buffers(struct transfer *transfer)
{
    struct msghdr *given = &transfer->given;
    if (given->msg_iovlen == 1) {
        transfer->only_buffer = *given->msg_iov;
        given->msg_iov = &transfer->only_buffer;
    } else if (given->msg_iovlen > 1 && !transfer->buffers) {
        given->msg_iov = transfer->buffers =
            scratch_copy(given->msg_iov, given->msg_iovlen * sizeof *given->msg_iov);
    }
}

/* False if the call ends instead, as at the end of its data. */
static bool choose_test(struct transfer *transfer)
{
    struct awaited *awaited = &transfer->awaited;
    const struct descriptor *descriptor = &awaited->descriptor;
    if (awaited->is_over != has_input) {
        awaited->is_over = is_over;
        awaited->leaving = leave;
    }
    if (!descriptor_is_socket(descriptor) &&
        !(transfer->sending && descriptor->type == JOSTLE_OTHER_DESCRIPTOR))
        return true;
    const short events = descriptor_poll(descriptor->fd, (short)(awaited->events | POLLRDHUP));
    if (is_shut_down(transfer, events)) {
        transfer->message.msg_controllen = transfer->message.msg_namelen = 0;
        transfer->message.msg_flags = 0;
        return false;
    }
    transfer->test = events & ~POLLRDHUP ? attempt_for_waiter : NULL;
    if (!transfer->test && transfer->sending && descriptor_is_socket(descriptor) &&
        !socket_is_tcp(descriptor)) {
        transfer->input = descriptor_queued(descriptor->fd, FIONREAD);
        transfer->ends = events;
        transfer->test = is_writer_stirred;
    }
    return true;
}

/* After an attempt that would have blocked: 0 to try again, or why the call ends. */
static long await_more(struct call *call, struct transfer *transfer, bool *ended)
{
    struct awaited *awaited = &transfer->awaited;
    const struct descriptor *descriptor = &awaited->descriptor;
    const int never_waited_for = MSG_ERRQUEUE | (descriptor_is_stream(descriptor) ? MSG_OOB : 0);
    const bool timed_terminal = awaited->is_over == has_input && awaited->deadline;
    if (transfer->flags & MSG_DONTWAIT ||
        (!transfer->sending && (transfer->flags & never_waited_for))) {
        spin_look(call->self, call->step.site, LOOK_NANOSECONDS);
        return -EAGAIN;
    }
    long result = await_is_allowed(call, awaited);
    if (result < 0) {
        *ended = timed_terminal && !transfer->patience && !transfer->enough;
        return result;
    }
    if ((*ended = !choose_test(transfer)))
        return -EAGAIN;
    copy_buffers(transfer);
    note_rivals(call->self, transfer);
    awaited->has_progress = transfer->done > 0 || transfer->peeked > 0;
    if (!await_is_overdue(awaited) && can_lend(transfer)) {
        lend(call->self, transfer);
        awaited->has_begun = true;
        descriptor_changed(call->self, descriptor);
        if (stand_in_is_done(transfer->loan->stand_in)) {
            end_loan(transfer, false);
            return 0;
        }
    }
    if (transfer->keeps_error && !transfer->loan)
        *batch_socket_of(call->self) = descriptor->inode;
    result = await_descriptor(call, awaited);
    if (transfer->keeps_error)
        *batch_socket_of(call->self) = 0;
    if ((*ended = timed_terminal && result == -EAGAIN))
        spin_look(call->self, call->step.site, LOOK_NANOSECONDS);
    return result;
}

/* Whether a try that gives up would leave a mark that the kernel's sleeper does not: a signal, an
 * edge, or a part of the data moved at another moment. */
static bool may_leave_mark(const struct transfer *transfer)
{
    enum { SMALL_MESSAGE = 1024 };
    const struct descriptor *descriptor = &transfer->awaited.descriptor;
    if (descriptor->type == JOSTLE_PIPE)
        return needs_sleeper(transfer) &&
               !(transfer->sending ? transfer_fits_pipe(transfer)
                                   : descriptor_is_ready(descriptor->fd, POLLIN));
    if (descriptor->type != JOSTLE_STREAM_SOCKET || (transfer->flags & MSG_DONTWAIT))
        return false;
    if (transfer->sending)
        return side_effects_send_signals() && transfer->total > SMALL_MESSAGE;
    return transfer->enough > 1 && !transfer->awaited.has_slept &&
           socket_low_water(descriptor->fd) > 1 && !descriptor_is_ready(descriptor->fd, POLLIN);
}

static bool must_not_be_tried(const struct transfer *transfer)
{
    return !transfer->has_result && transfer->result != -EPIPE && may_leave_mark(transfer) &&
           can_lend(transfer);
}

static long move_pieces(struct call *call, struct transfer *transfer)
{
    const struct descriptor *descriptor = &transfer->awaited.descriptor;
    for (;;) {
        long result =
            must_not_be_tried(transfer) ? -EAGAIN : transfer_attempt(call->self, transfer);
        if (result >= 0) {
            transfer->done += (size_t)result;
            transfer->awaited.has_slept &=
                descriptor->type != JOSTLE_PIPE; /* it looks at O_NONBLOCK again */
            if (transfer->sending)
                descriptor_changed(call->self, descriptor);
            else
                descriptor_was_read(call->self, descriptor, (size_t)result);
            if (transfer->sending && descriptor->type == JOSTLE_TERMINAL &&
                terminal_is_own(descriptor->fd))
                backlog_terminal_changed();
            if (result == 0 || transfer->done >= transfer->enough ||
                (!transfer->sending && (transfer->flags & MSG_PEEK)))
                return (long)transfer->done;
            if (transfer->patience)
                transfer->awaited.deadline = now() + transfer->patience;
            continue;
        }
        bool ended = false;
        if (result == -EAGAIN)
            result = await_more(call, transfer, &ended);
        if (result < 0)
            return ended || transfer->done || transfer->peeked
                       ? (long)(transfer->done + transfer->peeked)
                       : result;
    }
}

long transfer_in_pieces(struct call *call, struct transfer *transfer)
{
    const struct descriptor *descriptor = &transfer->awaited.descriptor;
    plan(transfer);
    const long result = move_pieces(call, transfer);
    if (result > 0 && !transfer->sending && descriptor->type == JOSTLE_OTHER_DESCRIPTOR)
        timer_descriptors_read(descriptor->fd, transfer->given.msg_iov);
    scratch_give_back(transfer->buffers);
    return result;
}
