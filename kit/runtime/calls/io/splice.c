/* The calls that move data between two descriptors, or between memory and a pipe's pages. */
#include "await.h"
#include "file_times.h"
#include "outside.h"
#include "runtime/base/text.h"
#include "runtime/core/access.h"
#include "runtime/core/turn.h"
#include "socket.h"

#include <fcntl.h>
#include <poll.h>

struct splice {
    struct awaited source, sink; /* the type of a missing one is JOSTLE_NO_DESCRIPTOR */
    argument source_at, sink_at, flags_at;
    long args[6];
};

static bool can_block(const struct awaited *end)
{
    return end->descriptor.type != JOSTLE_FILE && end->descriptor.type != JOSTLE_NO_DESCRIPTOR;
}

static bool is_unready(const struct awaited *end)
{
    return can_block(end) && !descriptor_is_ready(end->descriptor.fd, end->events);
}

/* SPLICE_F_NONBLOCK covers pipes. A socket needs O_NONBLOCK; if that cannot be set unseen, the call
 * is made once both ends are ready, and the keeper passes the turn on if it blocks all the same. */
static long attempt(struct call *call, struct splice *splice)
{
    const struct awaited *end = splice->sink.descriptor.type != JOSTLE_PIPE || !splice->flags_at
                                    ? &splice->sink
                                    : &splice->source;
    long *args = splice->args;
    if (!can_block(end) || (end->descriptor.type == JOSTLE_PIPE && splice->flags_at)) {
        runtime_mask(call->self); /* for SIGPIPE */
        return kernel_call(call->number, args[0], args[1], args[2], args[3], args[4], args[5]);
    }
    if (outside_may_share(&end->descriptor))
        return is_unready(end) ? -EAGAIN : runtime_call(call->self, call->number, args);
    runtime_mask(call->self);
    return descriptor_without_blocking(end->descriptor.fd, call->number, args);
}

static void follow(struct splice *splice, struct awaited *end, argument at, const struct held *held,
                   const struct call *call)
{
    if (at)
        splice->args[at - 1] = end->descriptor.fd = held_descriptor(held, (int)call->args[at - 1]);
    end->number = (int)argument_value(call->args, at, -1);
    end->held = held;
    end->has_slept = held;
}

static long await_ends(struct call *call, struct splice *splice, bool has_progress)
{
    struct awaited *end =
        is_unready(&splice->source) || !can_block(&splice->sink) ? &splice->source : &splice->sink;
    const struct awaited *other = end == &splice->source ? &splice->sink : &splice->source;
    const bool pipe = end->descriptor.type == JOSTLE_PIPE;
    if (pipe && ((argument_value(call->args, splice->flags_at, 0) & SPLICE_F_NONBLOCK) ||
                 (splice->flags_at && can_block(other) &&
                  descriptor_is_nonblocking(other->descriptor.fd)))) {
        spin_look(call->self, call->step.site, LOOK_NANOSECONDS);
        return -EAGAIN;
    }
    end->has_progress = has_progress;
    long result = call->number == SYS_vmsplice ? 0 : await_is_allowed(call, end);
    if (result == 0)
        result = await_descriptor(call, end);
    const struct held *held = end->held;
    follow(splice, &splice->source, splice->source_at, held, call);
    follow(splice, &splice->sink, splice->sink_at, held, call);
    return result;
}

/* `size_at` is set for a call that goes on until it has moved that much into a socket. */
static long move(struct call *call, struct splice *splice, argument size_at)
{
    memcpy(splice->args, call->args, sizeof splice->args);
    splice->source = (struct awaited){
        .descriptor = descriptor_inspect(argument_value(call->args, splice->source_at, -1)),
        .events = POLLIN};
    splice->sink = (struct awaited){
        .descriptor = descriptor_inspect(argument_value(call->args, splice->sink_at, -1)),
        .events = POLLOUT};
    const struct descriptor *sink = &splice->sink.descriptor;
    if (splice->flags_at)
        splice->args[splice->flags_at - 1] |= SPLICE_F_NONBLOCK;
    call_locate(call, call->row->operation);
    for (long done = 0;;) {
        long result = attempt(call, splice);
        if (descriptor_is_socket(sink))
            socket_sent(sink, &(struct msghdr){0}, SIZE_MAX, 0, result);
        if (result > 0) {
            done += result;
            file_written(sink);
            spin_progress(call->self);
            wait_look(call->self, CHANNEL_ALL);
            if (size_at && descriptor_is_socket(sink) && (splice->args[size_at - 1] -= result) != 0)
                continue;
            return done;
        }
        if (result == -EAGAIN && (can_block(&splice->source) || can_block(&splice->sink)) &&
            !(result = await_ends(call, splice, done > 0)))
            continue;
        return done ? done : result;
    }
}

static long sendfile_call(struct call *call)
{
    return move(call, &(struct splice){.source_at = call->row->source, .sink_at = call->row->sink},
                ARG(3));
}

static long splice_call(struct call *call)
{
    return move(call,
                &(struct splice){.source_at = call->row->source,
                                 .sink_at = call->row->sink,
                                 .flags_at = call->number == SYS_tee ? ARG(3) : ARG(5)},
                0);
}

static long vmsplice_call(struct call *call)
{
    const bool reads = (KERNEL(SYS_fcntl, call->args[0], F_GETFL) & O_ACCMODE) == O_RDONLY;
    return move(call,
                &(struct splice){.source_at = reads ? ARG(0) : 0,
                                 .sink_at = reads ? 0 : ARG(0),
                                 .flags_at = ARG(3)},
                0);
}

SYSCALLS(splice_calls) = {
    SYSCALL(sendfile, sendfile_call, OP_WRITE, CALL_POINTS | CALL_WAITS, WRITES(0),
            .source = ARG(1)),
    SYSCALL(splice, splice_call, OP_READ, CALL_POINTS | CALL_WAITS, READS(0), .sink = ARG(2)),
    SYSCALL(tee, splice_call, OP_READ, CALL_POINTS | CALL_WAITS, READS(0), .sink = ARG(1)),
    SYSCALL(vmsplice, vmsplice_call, OP_WRITE, CALL_WAITS, ON(0)),
};
