#include "file_lock.h"

#include "descriptor.h"
#include "outside.h"
#include "retry.h"
#include "runtime/base/lines.h"
#include "runtime/base/text.h"
#include "runtime/calls/stand_in.h"
#include "runtime/core/access.h"
#include "runtime/core/begin.h"

#include <fcntl.h>
#include <sys/file.h>

struct holders {
    const struct descriptor *file;
    bool member;
};

/* A line of /proc/locks, such as "1: POSIX  ADVISORY  WRITE 1234 08:01:5678 0 EOF". The lock of an
 * open file description has no pid there. */
static bool shows_outside_holder(const char *line, void *context)
{
    struct holders *holders = context;
    const char *at = text_find(line, " WRITE ");
    if ((!at && !(at = text_find(line, " READ "))) || text_find(line, "->"))
        return false;
    const long pid = (long)lines_number(&at, 10);
    if (!pid || !(at = text_find(at, ":")) || !(at = text_find(at, ":")) ||
        lines_number(&at, 10) != holders->file->inode)
        return false;
    const bool outside = outside_is_process(pid);
    holders->member |= !outside;
    return outside;
}

static bool may_be_held_outside(const struct descriptor *file)
{
    struct holders holders = {file, descriptor_has(file, FACT_LOCKED)};
    return !descriptor_has(file, FACT_MADE) &&
           (lines_any("/proc/locks", shows_outside_holder, &holders) || !holders.member);
}

static long await_lock(struct call *call, struct retry *lock)
{
    if (call->number == SYS_flock && !edition_has(SINCE_REAL_TRANSFERS))
        return retry_until_done(call, lock);
    /* The kernel looks for cycles among sleepers, and each try of flock's drops the file's lock. */
    return stand_in_call(call, &lock->wait, call->number, call->args);
}

long file_lock(struct call *call, long operation, bool waits)
{
    struct thread *self = call->self;
    run_begin(self);
    call->step.object = (uint32_t)call->args[0];
    call_locate(call, OP_FILE_LOCK);
    schedule_call_point(self, &call->step, ASPECT_BEFORE);
    const struct descriptor file = descriptor_inspect(call->args[0]);
    struct retry lock = {
        .wait = {.deadline = TIME_NEVER, .key = CHANNEL_FILE_LOCKS},
        .number = call->number,
        .args = {call->args[0], operation, call->args[2]},
        .busy = -EAGAIN,
    };
    long result = retry_once(&lock);
    if (result == lock.busy && call->number == SYS_flock)
        wait_look(self, CHANNEL_FILE_LOCKS); /* a failed conversion has dropped the old lock */
    if (result == lock.busy && waits) {
        lock.wait.outside = may_be_held_outside(&file);
        result = await_lock(call, &lock);
    }
    if (result == CALL_RESTART)
        return result;
    if (result == 0) {
        descriptor_note(&file, FACT_LOCKED);
        wait_look(self, CHANNEL_FILE_LOCKS);
    } else {
        spin_look(self, call->step.site, LOOK_NANOSECONDS);
    }
    schedule_call_point(self, &call->step, ASPECT_AFTER);
    return result;
}

static long flock_call(struct call *call)
{
    return file_lock(call, call->args[1] | LOCK_NB, !(call->args[1] & LOCK_NB));
}

SYSCALLS(file_lock_calls) = {
    SYSCALL(flock, flock_call, OP_FILE_LOCK, CALL_WAITS, ON(0), UNDO(IN_COPY)),
};
