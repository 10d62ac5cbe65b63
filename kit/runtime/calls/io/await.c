#include "await.h"

#include "outside.h"
#include "runtime/base/text.h"
#include "runtime/core/access.h"
#include "runtime/core/clock.h"

#include <fcntl.h>
#include <poll.h>

/* Whether the kernel looks at O_NONBLOCK again after it has slept in vain. */
static bool rereads_flags(const struct descriptor *descriptor)
{
    char link[40], kind[32] = "";
    if (descriptor->type != JOSTLE_OTHER_DESCRIPTOR)
        return descriptor->type == JOSTLE_TERMINAL;
    text_format(link, sizeof link, "/proc/thread-self/fd/%d", descriptor->fd);
    KERNEL(SYS_readlink, link, kind, sizeof kind - 1);
    return text_find(kind, "notify"); /* inotify and fanotify */
}

long await_is_allowed(const struct call *call, const struct awaited *awaited)
{
    const int fd = awaited->descriptor.fd;
    const long flags = KERNEL(SYS_fcntl, fd, F_GETFL);
    if (flags < 0 || (flags & O_ACCMODE) == (awaited->events & POLLIN ? O_WRONLY : O_RDONLY))
        return -EBADF;
    if (!(flags & O_NONBLOCK) || (awaited->has_slept && !rereads_flags(&awaited->descriptor)))
        return 0;
    spin_look(call->self, call->step.site + (uint64_t)fd, LOOK_NANOSECONDS);
    return -EAGAIN;
}

static void ask_if_outside(struct awaited *awaited)
{
    awaited->wait.outside = outside_can_wake(&awaited->descriptor);
    awaited->outside_version = outside_version();
}

static bool is_ready(struct wait *wait)
{
    struct awaited *awaited = (struct awaited *)wait;
    awaited->descriptor.fd = held_descriptor(awaited->held, awaited->number);
    if (awaited->outside_version != outside_version())
        ask_if_outside(awaited);
    return awaited->is_over ? awaited->is_over(awaited)
                            : descriptor_is_ready(awaited->descriptor.fd, awaited->events);
}

bool await_is_overdue(struct awaited *awaited)
{
    const struct descriptor *descriptor = &awaited->descriptor;
    if (!awaited->deadline) {
        const uint64_t time = descriptor_is_socket(descriptor)
                                  ? socket_timeout(descriptor->fd, awaited->events & POLLOUT)
                                  : 0;
        awaited->deadline = time ? clock_deadline(CLOCK_MONOTONIC, false, time) : TIME_NEVER;
    }
    return awaited->deadline <= now();
}

long await_descriptor(struct call *call, struct awaited *awaited)
{
    struct descriptor *descriptor = &awaited->descriptor;
    const bool socket = descriptor_is_socket(descriptor);
    if (!awaited->held)
        awaited->number = descriptor->fd;
    if (await_is_overdue(awaited))
        return awaited->leaving && awaited->leaving(&awaited->wait, false) ? 0 : -EAGAIN;
    const bool restarts = !awaited->has_progress && (!socket || awaited->deadline == TIME_NEVER);
    awaited->held = held_take(call, NULL);
    awaited->thread = call->self;
    awaited->has_slept = true;
    awaited->wait =
        (struct wait){.step = call->step,
                      .deadline = awaited->deadline,
                      .queue = &world->watching,
                      .key = descriptor_channel(descriptor),
                      .ready = is_ready,
                      .leaving = awaited->leaving,
                      .has_begun = awaited->has_begun,
                      .interruption = restarts ? INTERRUPT_RESTARTS : INTERRUPT_EVEN_UNHANDLED};
    ask_if_outside(awaited);
    const enum wait_outcome outcome = wait_block(call->self, &awaited->wait);
    descriptor->fd = held_descriptor(awaited->held, awaited->number);
    if (outcome == WAIT_SIGNALLED && !awaited->has_progress)
        return CALL_RESTART;
    return outcome == WAIT_TIMED_OUT ? -EAGAIN : outcome == WAIT_INTERRUPTED ? -EINTR : 0;
}

long await_until_ready(struct call *call, struct awaited *awaited)
{
    long result = 0;
    while (result == 0 && !descriptor_is_ready(awaited->descriptor.fd, awaited->events)) {
        result = await_is_allowed(call, awaited);
        if (result == 0)
            result = await_descriptor(call, awaited);
    }
    return result;
}
