#include "fifo.h"

#include "outside.h"
#include "retry.h"
#include "runtime/base/text.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/statfs.h>

/* Whether the other end may belong to a process outside the tree. */
static bool is_outside(uint64_t device, uint64_t inode, const char *path)
{
    return !known_has(device, inode, FACT_MADE) && !text_after(path, shared->settings.tmpdir);
}

/* One without a name can be opened through /proc or /dev/fd. */
static bool has_name(long fd)
{
    struct statfs system = {0};
    KERNEL(SYS_fstatfs, fd, &system);
    return system.f_type != PIPEFS_MAGIC;
}

void fifo_opened(const struct descriptor *pipe, const char *path)
{
    if (!has_name(pipe->fd))
        return;
    descriptor_note(pipe, FACT_NAMED_PIPE);
    if (is_outside(pipe->device, pipe->inode, path))
        outside_mark(pipe);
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
    while (!has_had_writer(&wait)) {
        if (wait_block(call->self, &wait) == WAIT_INTERRUPTED) {
            KERNEL(SYS_close, fd);
            return -EINTR;
        }
    }
    return fd;
}

struct opening {
    struct retry retry;
    const struct stat *fifo;
};

/* A writer waits for a reader of the FIFO that it found, though that has lost its name since. */
static long attempt_again(struct retry *retry)
{
    const struct stat *fifo = ((struct opening *)retry)->fifo;
    const long *args = retry->args;
    struct stat named = {0};
    if (KERNEL(SYS_newfstatat, args[0], args[1], &named, 0) != 0 || named.st_dev != fifo->st_dev ||
        named.st_ino != fifo->st_ino)
        return retry->busy;
    return KERNEL(SYS_openat, args[0], args[1], args[2]);
}

long fifo_open(struct call *call, long folder, const char *path, long flags,
               const struct stat *status)
{
    struct opening open = {.fifo = status};
    open.retry = (struct retry){
        .wait = {.deadline = TIME_NEVER,
                 .outside = is_outside(status->st_dev, status->st_ino, path)},
        .number = SYS_openat,
        .args = {folder, (long)path, flags | O_NONBLOCK},
        .busy = -ENXIO,
    };
    const bool waits = !(flags & (O_NONBLOCK | O_PATH));
    call_locate(call, call->step.operation ? call->step.operation : OP_FILE_CHANGE);
    long fd = retry_once(&open.retry);
    open.retry.attempt = attempt_again;
    if (waits)
        fd = retry_until_done(call, &open.retry);
    wait_look(call->self, CHANNEL_ALL);
    if (fd >= 0 && waits && (flags & O_ACCMODE) == O_RDONLY && has_name(fd))
        fd = await_writer(call, fd, open.retry.wait.outside);
    if (fd >= 0)
        KERNEL(SYS_fcntl, fd, F_SETFL, flags);
    return fd;
}
