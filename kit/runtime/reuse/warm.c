#include "warm.h"

#include "protocol/arch/kernel.h"
#include "reuse.h"
#include "runtime/base/text.h"
#include "runtime/core/injection.h"
#include "runtime/core/turn.h"
#include "runtime/glibc/kind.h"
#include "runtime/modules/modules.h"
#include "runtime/modules/unwind.h"

#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { MAX_WARM_DESCRIPTORS = 64, MAX_DEPTH = 4096 };

/* All the shared state that exists before a run begins. Notes and loaded modules only grow, so
 * their counts are enough. */
static struct {
    struct run_totals totals;
    struct thread thread;
    struct thread_record thread_record;
    struct process process;
    struct process_record process_record;
    long offsets[MAX_WARM_DESCRIPTORS];
    unsigned char run_state[sizeof shared->run_state];
} start;

static bool armed_before_fork;

static void save(const struct thread *self)
{
    memcpy(start.run_state, shared->run_state, segment_state_size());
    start.totals = shared->totals;
    start.thread = *self;
    start.thread_record = *record_of(self);
    start.process = *process_of(self);
    start.process_record = shared->processes[0];
    for (long fd = STDERR_FILENO + 1; fd <= prelude.last_descriptor; fd++)
        start.offsets[fd] = KERNEL(SYS_lseek, fd, 0, SEEK_CUR);
    start.offsets[STDIN_FILENO] = KERNEL(SYS_lseek, STDIN_FILENO, 0, SEEK_CUR);
}

static void restore(struct thread *self)
{
    memcpy(shared->run_state, start.run_state, segment_state_size());
    shared->totals = start.totals;
    *self = start.thread;
    *record_of(self) = start.thread_record;
    *process_of(self) = start.process;
    shared->processes[0] = start.process_record;
    KERNEL(SYS_lseek, STDIN_FILENO, start.offsets[STDIN_FILENO], SEEK_SET);
    for (long fd = STDERR_FILENO + 1; fd <= prelude.last_descriptor; fd++)
        if (start.offsets[fd] >= 0)
            KERNEL(SYS_lseek, fd, start.offsets[fd], SEEK_SET);
}

void warm_arm_early(void)
{
    /* An injector that waits for the beginning has a thread or a timer to start there. A test
     * runner that has begun already would take long to load again. */
    armed_before_fork =
        shared->control.arm_early || injection_wants(JOSTLE_BEGUN) || run_has_begun();
    if (armed_before_fork)
        modules_arm_memory();
}

void warm_serve(struct thread *self)
{
    struct control *control = &shared->control;
    runtime_mask(self);
    warm_arm_early();
    struct robust_list_head *robust = NULL;
    size_t robust_size = 0;
    KERNEL(SYS_get_robust_list, 0, &robust, &robust_size);
    int *id = libc_id_field(self->clear_tid, record_of(self)->tid);
    save(self);
    shared->isolation.changes_before_fork = shared->isolation.changes;
    control->warm = true;
    /* Not libc's fork, whose handlers a fresh run would not have called. Each run is the keeper's
     * child, as a fresh one is. */
    const long flags =
        CLONE_PARENT | CLONE_PARENT_SETTID | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID | SIGCHLD;
    for (;;) {
        const uint32_t go = __atomic_load_n(&control->go, __ATOMIC_ACQUIRE);
        const long child = KERNEL(SYS_clone, flags, NULL, &control->root, id);
        if (child == 0)
            break;
        if (child < 0)
            run_abandon("cannot fork a run (error %ld); check `ulimit -u` and free memory", -child);
        while (__atomic_load_n(&control->go, __ATOMIC_ACQUIRE) == go)
            futex_sleep(&control->go, go, 0);
        restore(self);
        if (control->arm_early && !armed_before_fork) {
            warm_arm_early();
            save(self);
        }
    }
    KERNEL(SYS_set_robust_list, robust, robust_size);
    if (id != self->clear_tid)
        KERNEL(SYS_set_tid_address, self->clear_tid);
    KERNEL(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    if ((control->guards & NEED_EARLY_COPY) && shared->isolation.warm_folder[0])
        KERNEL(SYS_chdir, shared->isolation.warm_folder);
    /* A test runner has begun its run before it stops here, and is too large to put back. */
    if (control->reuse && !run_has_begun() && reuse_start())
        restore(self);
    shared->processes[0].pid = record_of(self)->tid = id ? *id : (int32_t)KERNEL(SYS_getpid);
    __atomic_store_n(&control->turn, 1 | TURN_INSIDE, __ATOMIC_RELEASE);
}

/* A lock that names this thread's kernel id as its owner would be stuck in a fork. The loader
 * holds one while it runs a new library's constructors. */
bool warm_can_fork_here(const struct thread *self)
{
    struct cursor cursor = unwind_here();
    for (int depth = 0; depth < MAX_DEPTH && unwind_step_safely(&cursor); depth++) {
        const struct module *module = module_at(cursor.pc);
        if (module && module->role == MODULE_LOADER)
            return false;
    }
    if (self->clear_tid && !libc_id_field(self->clear_tid, record_of(self)->tid))
        return false;
    return prelude.owned_locks == 0 && prelude.last_descriptor < MAX_WARM_DESCRIPTORS;
}

void warm_beginning(struct thread *self)
{
    if (shared->control.warm_point != WARM_AT_BEGINNING)
        return;
    if (warm_can_fork_here(self))
        warm_serve(self);
    else
        shared->control.warm_point = WARM_AT_LOAD;
}

void warm_note_concurrency(const struct thread *self)
{
    /* Sites that are armed early leave marks on the stack that a fresh run lacks, and the runtimes
     * that make code would notice; see core/modes/controlled.c. */
    if (shared->control.warm && self->process == 0 && !armed_before_fork &&
        !shared->control.made_code)
        shared->control.arm_early = true;
}
