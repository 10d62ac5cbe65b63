/* Gives each copy its place among the others.
 *
 * A copy is forked from its template, and so cannot be the child of its parent's copy. That one
 * gets a *proxy* instead: a child that only sleeps until the copy has ended, and then ends in
 * the same way. Waiting for the copy is waiting for its proxy (calls/children.c), so the kernel
 * still gives the status and sends SIGCHLD. */
#include "template.h"

#include "runtime/arch/faults.h"
#include "runtime/base/lines.h"
#include "runtime/base/real_futex.h"
#include "runtime/base/text.h"
#include "runtime/core/signals.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static bool is_thread_count(const char *line, void *unused)
{
    (void)unused;
    const char *digits = text_after(line, "Threads:");
    return digits && lines_number(&digits, 10) == TEMPLATE->thread_count;
}

/* The kernel counts a thread for a moment after it has ended. */
static bool has_only_known_threads(void)
{
    enum { MOST_MILLISECONDS = 200 };
    for (int waited = 0; waited < MOST_MILLISECONDS; waited++) {
        if (lines_any("/proc/self/status", is_thread_count, NULL))
            return true;
        KERNEL(SYS_poll, NULL, 0, 1);
    }
    return false;
}

const char *family_freeze(void)
{
    if (!has_only_known_threads())
        return "it has a thread that does not take turns";
    struct frozen_process *process = TEMPLATE->process;
    process->parent = (int32_t)KERNEL(SYS_getppid);
    TEMPLATE->leads_session = KERNEL(SYS_getsid, 0) == process->pid;
    TEMPLATE->leads_group = KERNEL(SYS_getpgid, 0) == process->pid;
    KERNEL(SYS_prctl, PR_GET_CHILD_SUBREAPER, &TEMPLATE->adopts_orphans);
    if (TEMPLATE->adopts_orphans && shared->snapshot.process_count > 1)
        return "one of its processes adopts orphans";
    /* A template would adopt what its copy leaves. */
    KERNEL(SYS_prctl, PR_SET_CHILD_SUBREAPER, 0);
    return NULL;
}

/* It shares its parent's memory, and has all signals blocked. */
static void proxy(void *data)
{
    struct frozen_process *process = data;
    if (KERNEL(SYS_close_range, 0, UINT32_MAX, 0) != 0)
        for (size_t i = 0; i < TEMPLATE->descriptor_count; i++)
            KERNEL(SYS_close, TEMPLATE->descriptors[i].fd);
    template_answer();
    while (!__atomic_load_n(&process->has_ended, __ATOMIC_ACQUIRE))
        futex_sleep(&process->has_ended, 0, 0);
    if (WIFSIGNALED(process->status)) {
        const int signal = WTERMSIG(process->status);
        const uint64_t others = ~signal_bit(signal);
        KERNEL(SYS_rt_sigaction, signal, &(struct kernel_action){0}, NULL, sizeof others);
        KERNEL(SYS_kill, KERNEL(SYS_getpid), signal);
        KERNEL(SYS_rt_sigprocmask, SIG_SETMASK, &others, NULL, sizeof others);
    }
    for (;;)
        KERNEL(SYS_exit_group, WEXITSTATUS(process->status));
}

const char *family_renew(void)
{
    struct snapshot_state *snapshot = &shared->snapshot;
    TEMPLATE->process->copy = (int32_t)KERNEL(SYS_getpid);
    if (TEMPLATE->leads_session)
        KERNEL(SYS_setsid);
    else if (TEMPLATE->leads_group)
        KERNEL(SYS_setpgid, 0, 0);
    if (TEMPLATE->adopts_orphans)
        KERNEL(SYS_prctl, PR_SET_CHILD_SUBREAPER, 1);
    for (uint32_t i = 0; i < snapshot->process_count; i++) {
        struct frozen_process *child = &snapshot->processes[i];
        if (child->parent != TEMPLATE->process->pid)
            continue;
        child->proxy = (int32_t)frozen_thread_start(
            CLONE_VM | SIGCHLD, TEMPLATE->proxy_stacks[i] + PAGE_BYTES, proxy, child);
        if (child->proxy < 0)
            return "no process can be forked";
    }
    return NULL;
}

void family_tell_ending(const siginfo_t *ending)
{
    /* Older kernels end all who share memory with a process that dumps core. */
    if (ending->si_code != CLD_EXITED && signal_is_crash(ending->si_status))
        template_fail("one of its child processes crashed");
    TEMPLATE->process->status =
        ending->si_code == CLD_EXITED ? W_EXITCODE(ending->si_status, 0) : ending->si_status;
    futex_raise(&TEMPLATE->process->has_ended);
}
