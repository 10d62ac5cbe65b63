/* A template: forks a copy of its process for each run, and starts that copy's threads again. */
#include "template.h"

#include "protocol/batch.h"
#include "runtime/arch/cpu.h"
#include "runtime/arch/faults.h"
#include "runtime/base/real_futex.h"
#include "runtime/base/text.h"
#include "runtime/core/signals.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static RUN_TABLE(struct renewed_id, new_ids, MAX_THREADS);

struct renewed_id *renewed_id_of(const struct thread *thread)
{
    return &new_ids[thread->index];
}

static void restore_thread(const struct frozen_thread *frozen)
{
    stack_t signal_stack = frozen->signal_stack;
    signal_stack.ss_flags &= ~SS_ONSTACK;
    KERNEL(SYS_sigaltstack, &signal_stack, NULL);
    KERNEL(SYS_set_robust_list, frozen->robust_list, frozen->robust_size);
    KERNEL(SYS_set_tid_address, frozen->thread->clear_tid);
    KERNEL(SYS_prctl, PR_SET_NAME, frozen->name);
    frozen_registers_load(&frozen->registers);
}

static bool is_copy(void)
{
    return true;
}

void template_go_on(void *data)
{
    struct frozen_thread *frozen = data;
    uintptr_t unused = 0;
    restore_thread(frozen);
    on_other_stack(is_copy, frozen->stack + sizeof frozen->stack - PAGE_BYTES / 2, &unused,
                   &frozen->sp);
}

int32_t template_start_thread(struct frozen_thread *frozen, void (*function)(void *frozen))
{
    const long flags =
        CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM;
    const long tid =
        frozen_thread_start(flags, frozen->stack + sizeof frozen->stack, function, frozen);
    if (tid < 0)
        template_fail("its threads cannot be started again");
    return (int32_t)tid;
}

static void start_threads(const struct frozen_thread *first)
{
    for (size_t i = 0; i < TEMPLATE->thread_count; i++) {
        struct frozen_thread *frozen = &TEMPLATE->threads[i];
        const int32_t tid = frozen == first ? (int32_t)KERNEL(SYS_getpid)
                                            : template_start_thread(frozen, template_go_on);
        *renewed_id_of(frozen->thread) = (struct renewed_id){frozen->tid, tid};
    }
    restore_thread(first);
}

/* The runtime keeps a POSIX timer's settings, and the kernel only its id. Ids are given in turn. */
static long make_timer(void)
{
    int id = 0;
    const long error = KERNEL(SYS_timer_create, CLOCK_MONOTONIC,
                              &(struct sigevent){.sigev_notify = SIGEV_NONE}, &id);
    return error ? error : id;
}

static const char *freeze_timers(void)
{
    const long next = make_timer();
    for (long id = 0; id < next && id < MAX_KERNEL_TIMERS; id++)
        if (KERNEL(SYS_timer_getoverrun, id) >= 0)
            TEMPLATE->kernel_timers |= UINT64_C(1) << id;
    TEMPLATE->next_timer = (int)next;
    return next > MAX_KERNEL_TIMERS ? "it has made many POSIX timers" : NULL;
}

static const char *renew_timers(void)
{
    for (int id = 0; id < TEMPLATE->next_timer; id++) {
        if (make_timer() != id)
            return "its POSIX timers cannot be made again";
        if (!(TEMPLATE->kernel_timers >> id & 1))
            KERNEL(SYS_timer_delete, id);
    }
    return NULL;
}

void template_check(const char *obstacle)
{
    if (obstacle)
        template_fail(obstacle);
}

static void become_template(void)
{
    struct snapshot_state *snapshot = &shared->snapshot;
    TEMPLATE->process = snapshot->processes;
    while (TEMPLATE->process->index != this_process)
        TEMPLATE->process++;
    if (KERNEL(SYS_getcwd, TEMPLATE->folder, sizeof TEMPLATE->folder) < 0)
        template_fail("its working folder has been removed");
    TEMPLATE->holder = (shared->control.turn & ~TURN_INSIDE) - 1;
    template_check(freeze_timers());
    template_check(family_freeze());
    template_check(memory_freeze());
    template_check(descriptors_hand_over());
}

/* One after another, since they share out the saving of shared memory. */
static void take_turns_to_become_template(void)
{
    struct snapshot_state *snapshot = &shared->snapshot;
    uint32_t position = 0;
    while (snapshot->processes[position].index != this_process)
        position++;
    const uint32_t turn = world->live.length - 1 + position;
    for (uint32_t seen; (seen = __atomic_load_n(&snapshot->answers, __ATOMIC_ACQUIRE)) != turn;)
        futex_sleep(&snapshot->answers, seen, 0);
    become_template();
    if (position + 1 == snapshot->process_count)
        __atomic_store_n(&shared->control.snapshot, SNAPSHOT_FROZEN, __ATOMIC_RELEASE);
    template_answer();
}

/* The keeper's children have copies that are its children too. Any other's copy is the template's
 * own child; see family.c. */
static bool is_keepers_child(void)
{
    return TEMPLATE->process->parent == shared->control.keeper;
}

static long fork_copy(void)
{
    descriptors_place();
    memory_put_back();
    const long flags = SIGCHLD | (is_keepers_child() ? CLONE_PARENT : 0) |
                       (this_process ? 0 : CLONE_PARENT_SETTID);
    const long copy = KERNEL(SYS_clone, flags, NULL, &shared->control.root);
    if (copy < 0)
        template_fail("no process can be forked");
    if (copy > 0) {
        descriptors_close();
        template_answer();
    }
    return copy;
}

void template_renew_files(bool may_have_moved)
{
    KERNEL(SYS_close, TEMPLATE->channel);
    if ((may_have_moved || shared->snapshot.file_count) && KERNEL(SYS_chdir, TEMPLATE->folder) != 0)
        template_fail("its working folder cannot be entered again");
}

static void renew_process(const struct frozen_thread *first)
{
    if (this_process == 0)
        KERNEL(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    template_renew_files(false);
    template_check(renew_timers());
    template_check(memory_renew());
    template_check(family_renew());
    template_check(descriptors_renew());
    rewind_start();
    start_threads(first);
    template_answer();
}

/* Returns when the keeper has an order. The copy stays a zombie, so that its id stays its own. */
static void watch_copy(long copy)
{
    struct pollfd waits[] = {{TEMPLATE->channel, POLLIN, 0},
                             {(int)KERNEL(SYS_pidfd_open, copy, 0), POLLIN, 0}};
    if (waits[1].fd < 0)
        template_fail("its processes cannot be watched");
    while (KERNEL(SYS_poll, waits, COUNT_OF(waits), -1) == -EINTR)
        continue;
    siginfo_t ending = {0};
    if (waits[1].revents && KERNEL(SYS_waitid, P_PID, copy, &ending, WEXITED | WNOWAIT) == 0)
        family_tell_ending(&ending);
    KERNEL(SYS_close, waits[1].fd);
}

static void end_copy(long copy)
{
    KERNEL(SYS_kill, copy, SIGKILL);
    KERNEL(SYS_wait4, copy, NULL, __WALL);
}

void template_serve(struct frozen_thread *first)
{
    take_turns_to_become_template();
    struct kernel_action on_child = {0}; /* if it were ignored, a copy would leave no status */
    KERNEL(SYS_rt_sigaction, SIGCHLD, &(struct kernel_action){0}, &on_child, sizeof(uint64_t));
    struct frozen_batch batch;
    int files[BATCH_DESCRIPTORS];
    long own_child = 0;
    while (batch_receive(TEMPLATE->channel, &batch, files)) {
        if (batch.order == ORDER_TAKE) {
            descriptors_receive(&batch, files);
        } else if (batch.order == ORDER_RUN) {
            const long copy = fork_copy();
            if (copy == 0) {
                KERNEL(SYS_rt_sigaction, SIGCHLD, &on_child, NULL, sizeof(uint64_t));
                renew_process(first);
                return;
            }
            if (!is_keepers_child())
                watch_copy(own_child = copy);
        } else {
            if (own_child)
                end_copy(own_child);
            own_child = 0;
            descriptors_close();
            batch_send_order(TEMPLATE->channel, batch.order);
        }
    }
    for (;;)
        KERNEL(SYS_exit_group, 0);
}
