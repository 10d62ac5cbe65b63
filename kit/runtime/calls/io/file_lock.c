#include "file_lock.h"

#include "descriptor.h"
#include "retry.h"
#include "runtime/core/access.h"
#include "runtime/core/begin.h"

#include <fcntl.h>
#include <sys/file.h>

/* Notes whose record lock this process is about to wait for. Like the kernel, which gives up after
 * ten steps, says whether that closes a cycle. */
static bool would_deadlock(const struct call *call)
{
    struct flock held = *(const struct flock *)call->args[2];
    if (KERNEL(SYS_fcntl, call->args[0], F_GETLK, &held) != 0 || held.l_type == F_UNLCK)
        return false;
    process_of(call->self)->lock_owner = held.l_pid;
    uint32_t owner = process_by_pid(held.l_pid);
    for (int step = 0; step < 10 && owner != INDEX_NONE && owner != this_process; step++) {
        bool blocked = false;
        LIST_FOR_EACH (thread, &world->watching, LINK_QUEUE)
            blocked |= thread->process == owner && thread->key == CHANNEL_FILE_LOCKS;
        const int32_t next = all_processes[owner].lock_owner;
        owner = blocked && next > 0 ? process_by_pid(next) : INDEX_NONE;
    }
    return owner == this_process;
}

static long await_lock(struct call *call, struct retry *lock)
{
    const bool of_process = call->number == SYS_fcntl && lock->args[1] == F_SETLK;
    wait_look(call->self, CHANNEL_FILE_LOCKS); /* a failed conversion has dropped the old lock */
    const long result =
        of_process && would_deadlock(call) ? -EDEADLK : retry_until_done(call, lock);
    process_of(call->self)->lock_owner = 0;
    return result;
}

long file_lock(struct call *call, long operation, bool waits)
{
    struct thread *self = call->self;
    const uint64_t bit = UINT64_C(1) << hash_mix(0, descriptor_inspect(call->args[0]).inode) % 64;
    run_begin(self);
    call->step.object = (uint32_t)call->args[0];
    call_locate(call, OP_FILE_LOCK);
    schedule_call_point(self, &call->step, ASPECT_BEFORE);
    struct retry lock = {
        .wait = {.deadline = TIME_NEVER,
                 .key = CHANNEL_FILE_LOCKS,
                 .outside = !(world->locked_files & bit)},
        .number = call->number,
        .args = {call->args[0], operation, call->args[2]},
        .busy = -EAGAIN,
    };
    long result = retry_once(&lock);
    if (result == lock.busy && waits)
        result = await_lock(call, &lock);
    if (result == 0) {
        world->locked_files |= bit;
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
    SYSCALL(flock, flock_call, OP_FILE_LOCK, CALL_WAITS, ON(0), PATH_OF(LOCKS, 0),
            .path_flags = ARG(1)),
};
