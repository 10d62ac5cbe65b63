#include "children.h"

#include "runtime/base/renewed.h"
#include "runtime/core/access.h"
#include "runtime/core/clock.h"
#include "runtime/core/lifetime.h"
#include "runtime/core/wait.h"
#include "table.h"

#include <sys/resource.h>
#include <sys/wait.h>

PROCESS_STATE(struct cpu_times, reaped_time_of);

struct child_wait {
    struct wait wait;
    long type;
    long id;
    long options;
    siginfo_t found;
};

struct cpu_times children_cpu_time(const struct process *process)
{
    return *reaped_time_of(process);
}

static struct cpu_times sum(struct cpu_times a, struct cpu_times b)
{
    return (struct cpu_times){a.user + b.user, a.system + b.system};
}

/* The wait may have begun before a snapshot, and go on in a run that resumes from it. */
static long awaited_id(const struct child_wait *child)
{
    if (child->type == P_PGID && child->id)
        renewed_ids_show("waits for a group of processes", "");
    return child->type == P_PID ? renewed_proxy((int32_t)child->id) : child->id;
}

void cpu_time_show(struct cpu_times time, struct rusage *usage)
{
    *usage = (struct rusage){.ru_utime = to_timeval(time.user),
                             .ru_stime = to_timeval(time.system),
                             .ru_maxrss = usage->ru_maxrss};
}

static bool child_is_ready(struct wait *wait)
{
    struct child_wait *child = (struct child_wait *)wait;
    return KERNEL(SYS_waitid, child->type, awaited_id(child), &child->found,
                  child->options | WNOHANG | WNOWAIT) ||
           child->found.si_pid;
}

/* Of the latest process with this id, which may have ended, and of its children. */
static struct cpu_times total_cpu_time(pid_t pid)
{
    for (uint32_t index = shared->totals.processes; index-- > 0;)
        if (shared->processes[index].pid == pid)
            return sum(own_cpu_time(&all_processes[index]),
                       children_cpu_time(&all_processes[index]));
    return (struct cpu_times){0};
}

static void account(struct thread *self, const struct child_wait *child, struct rusage *usage)
{
    const struct cpu_times time = total_cpu_time(child->found.si_pid);
    const int code = child->found.si_code;
    if (usage)
        cpu_time_show(time, usage);
    if (!(child->options & WNOWAIT) &&
        (code == CLD_EXITED || code == CLD_KILLED || code == CLD_DUMPED))
        *reaped_time_of(process_of(self)) = sum(children_cpu_time(process_of(self)), time);
}

/* Asking the kernel again could take away a child that runs freely and has only just died. */
static long report_no_child(const struct call *call)
{
    if (call->number == SYS_waitid && call->args[2])
        *(siginfo_t *)call->args[2] = (siginfo_t){0};
    return 0;
}

static long wait_for_child(struct call *call, long type, long id, long options, long usage)
{
    struct child_wait child = {
        .wait = {.step = call->step,
                 .deadline = TIME_NEVER,
                 .queue = &world->watching,
                 .key = CHANNEL_CHILDREN,
                 .ready = child_is_ready},
        .type = type,
        .id = id,
        .options = options & ~__WNOTHREAD,
    };
    while (!child_is_ready(&child.wait)) {
        if (options & WNOHANG) {
            spin_look(call->self, call->step.site, LOOK_NANOSECONDS);
            if (world->outsiders)
                return report_no_child(call);
            break;
        }
        if (wait_block(call->self, &child.wait) == WAIT_INTERRUPTED)
            return -EINTR;
    }
    /* What a child that ran freely did can be seen only until it has been waited for. */
    if (child.found.si_pid)
        lifetime_check_outsiders(call->self);
    long *args = call->args;
    if (type == P_PID)
        args[call->number == SYS_waitid] = awaited_id(&child);
    const long result = KERNEL(call->number, args[0], args[1], args[2], args[3], args[4]);
    if (result >= 0 && child.found.si_pid)
        account(call->self, &child, (struct rusage *)usage);
    return result;
}

static long wait4_call(struct call *call)
{
    const long pid = (int)call->args[0];
    const long type = pid > 0 ? P_PID : pid == -1 ? P_ALL : P_PGID;
    return wait_for_child(call, type, pid < 0 ? -pid : pid, (int)call->args[2] | WEXITED,
                          call->args[3]);
}

static long waitid_call(struct call *call)
{
    return wait_for_child(call, (int)call->args[0], (int)call->args[1], (int)call->args[3],
                          call->args[4]);
}

SYSCALLS(child_calls) = {
    SYSCALL(wait4, wait4_call, OP_CHILD_WAIT, CALL_POINTS | CALL_WAITS, .process = ARG(0)),
    SYSCALL(waitid, waitid_call, OP_CHILD_WAIT, CALL_POINTS | CALL_WAITS),
};
