#include "separate.h"

#include "protocol/task.h"
#include "runtime/arch/thread_pointer.h"
#include "runtime/core/begin.h"
#include "runtime/core/turn.h"
#include "runtime/glibc/storage.h"
#include "runtime/reuse/reuse.h"

/* Threads that have ended, or were kept for another run, get this many milliseconds to go. */
enum { MOST_NAPS = 2000 };

bool storage_is_separate;

/* One that jostle does not schedule would go on with the register unset. */
static bool has_unknown_threads(const struct thread *self)
{
    const int32_t pid = shared->processes[self->process].pid;
    for (int naps = 0; naps < MOST_NAPS; naps++) {
        if (task_read(pid, pid).threads <= process_of(self)->threads.length + world->stand_ins)
            return false;
        KERNEL(SYS_poll, NULL, 0, 1);
    }
    return true;
}

static bool prepare_other_threads(struct thread *self)
{
    LIST_FOR_EACH (thread, &process_of(self)->threads, LINK_PROCESS)
        if (thread != self &&
            !(record_of(thread)->gate && turn_lend(self, thread, TURN_TO_SEPARATE)))
            return false;
    return true;
}

void separate_storage(struct thread *self)
{
    if (storage_is_separate)
        return;
    run_begin(self);
    reuse_spoil();
    runtime_mask(self);
    storage_is_separate = mode.schedules && thread_pointer_own_is_unused() &&
                          !self->has_free_sharer && !process_of(self)->shares_memory &&
                          !has_unknown_threads(self) && prepare_other_threads(self) &&
                          storage_separate();
    if (!storage_is_separate)
        run_abandon("'%s' starts a thread with thread-local storage of its own making, which "
                    "jostle cannot run in free mode, "
                    "beside a task that it does not schedule, or in a program that uses %%gs; "
                    "start it with pthread_create, or without CLONE_SETTLS",
                    shared->processes[this_process].program);
}
