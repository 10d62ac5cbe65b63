#include "file_lock.h"

#include "descriptor.h"
#include "outside.h"
#include "retry.h"
#include "runtime/base/lines.h"
#include "runtime/base/text.h"
#include "runtime/core/access.h"
#include "runtime/core/begin.h"

#include <fcntl.h>
#include <sys/file.h>

/* The pid whose record lock it waits for, or 0. */
PROCESS_STATE(int32_t, awaited_owner);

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

/* Notes whose record lock this process is about to wait for. Like the kernel, which gives up after
 * ten steps, says whether that closes a cycle. */
static bool would_deadlock(const long args[6], bool only_if_changed)
{
    struct flock held = *(const struct flock *)args[2];
    int32_t *awaited = awaited_owner(&all_processes[this_process]);
    if (KERNEL(SYS_fcntl, args[0], F_GETLK, &held) != 0 || held.l_type == F_UNLCK ||
        (only_if_changed && held.l_pid == *awaited))
        return false;
    *awaited = held.l_pid;
    uint32_t owner = process_by_pid(held.l_pid);
    for (int step = 0; step < 10 && owner != INDEX_NONE && owner != this_process; step++) {
        bool blocked = false;
        LIST_FOR_EACH (thread, &world->watching, LINK_QUEUE)
            blocked |= thread->process == owner && thread->key == CHANNEL_FILE_LOCKS;
        const int32_t next = *awaited_owner(&all_processes[owner]);
        owner = blocked && next > 0 ? process_by_pid(next) : INDEX_NONE;
    }
    return owner == this_process;
}

/* When its lock passes to another owner, a waiter may find itself in a cycle after all. */
static long attempt_process_lock(struct retry *lock)
{
    const long result = KERNEL(SYS_fcntl, lock->args[0], lock->args[1], lock->args[2]);
    return result == lock->busy && would_deadlock(lock->args, true) ? -EDEADLK : result;
}

static long await_lock(struct call *call, struct retry *lock)
{
    const bool of_process = call->number == SYS_fcntl && lock->args[1] == F_SETLK;
    struct flock wanted; /* Linux reads it once, so the target may reuse its own meanwhile */
    if (call->number == SYS_fcntl)
        lock->args[2] = (long)memcpy(&wanted, (const void *)lock->args[2], sizeof wanted);
    wait_look(call->self, CHANNEL_FILE_LOCKS); /* a failed conversion has dropped the old lock */
    lock->attempt = of_process ? attempt_process_lock : NULL;
    long result =
        of_process && would_deadlock(lock->args, false) ? -EDEADLK : retry_until_done(call, lock);
    lock->args[2] = call->args[2];
    *awaited_owner(process_of(call->self)) = 0;
    /* Such a lock cannot outlive its descriptor, and goes when the spare one is closed. */
    if (result == 0 && of_process && held_has_moved(lock->held))
        result = -EBADF;
    return result;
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
    SYSCALL(flock, flock_call, OP_FILE_LOCK, CALL_WAITS, ON(0)),
};
