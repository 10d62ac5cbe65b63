#include "fifo.h"

#include "descriptor.h"
#include "retry.h"
#include "runtime/base/text.h"

#include <fcntl.h>
#include <poll.h>

bool fifo_is_outside(const char *path)
{
    return path[0] == '/' && !text_after(path, shared->settings.tmpdir) &&
           !text_after(path, "/dev/") && !text_after(path, "/proc/");
}

/* An empty FIFO reads as ended unless it has a writer. With no buffer, the read takes nothing. */
static bool has_had_writer(struct wait *wait)
{
    const int fd = (int)wait->step.object;
    return descriptor_is_ready(fd, POLLIN) || KERNEL(SYS_read, fd, NULL, 1) != 0;
}

static long await_writer(struct call *call, long fd, bool outside)
{
    struct wait wait = {.step = {call->step.site, OP_READ, (uint64_t)fd, 0},
                        .deadline = TIME_NEVER,
                        .queue = &world->watching,
                        .ready = has_had_writer,
                        .outside = outside};
    world->any_outside |= outside;
    for (enum wait_outcome outcome = WAIT_SIGNALLED;
         outcome == WAIT_SIGNALLED && !has_had_writer(&wait);) {
        outcome = wait_block(call->self, &wait);
        if (outcome == WAIT_INTERRUPTED) {
            KERNEL(SYS_close, fd);
            return -EINTR;
        }
    }
    return fd;
}

long fifo_open(struct call *call, long folder, const char *path, long flags)
{
    struct retry open = {
        .wait = {.deadline = TIME_NEVER, .outside = fifo_is_outside(path)},
        .number = SYS_openat,
        .args = {folder, (long)path, flags | O_NONBLOCK},
        .busy = -ENXIO,
    };
    /* A pipe that is reached through /proc or /dev/fd opens at once. */
    const bool waits = !(flags & (O_NONBLOCK | O_PATH)) && !text_after(path, "/dev/") &&
                       !text_after(path, "/proc/");
    long fd = retry_once(&open);
    if (waits)
        fd = retry_until_done(call, &open);
    wait_look(call->self, CHANNEL_ALL);
    if (fd >= 0 && waits && (flags & O_ACCMODE) == O_RDONLY)
        fd = await_writer(call, fd, open.wait.outside);
    if (fd >= 0)
        KERNEL(SYS_fcntl, fd, F_SETFL, flags);
    return fd;
}
