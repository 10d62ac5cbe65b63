#include "fifo.h"

#include "outside.h"
#include "runtime/base/text.h"
#include "runtime/calls/stand_in.h"

#include <fcntl.h>
#include <linux/magic.h>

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

static uint32_t next_descriptor(void)
{
    const long fd = KERNEL(SYS_open, "/", O_PATH | O_CLOEXEC);
    KERNEL(SYS_close, fd);
    return (uint32_t)fd;
}

/* An opener counts as one end of the FIFO while it waits, and only the kernel knows who has had the
 * other. */
long fifo_open(struct call *call, const char *path, long flags, const struct stat *status)
{

    if (flags & (O_NONBLOCK | O_PATH))
        return descriptor_changing_call(call);
    const struct wait wait = {.deadline = TIME_NEVER,
                              .outside = is_outside(status->st_dev, status->st_ino, path)};
    struct call waiting = *call;
    call_locate(&waiting, OP_FILE_CHANGE);
    if ((flags & O_ACCMODE) == O_RDONLY)
        waiting.step = (struct step){waiting.step.site, OP_READ, next_descriptor(), 0};
    return stand_in_call(&waiting, &wait, call->number, call->args);
}
