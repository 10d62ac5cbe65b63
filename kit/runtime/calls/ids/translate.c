/* Where ids pass through system calls. A row names the arguments that are plain ids; this file
 * knows those inside structures and results, and the signs of one that it has missed. */
#include "ids.h"
#include "runtime/arch/faults.h"
#include "runtime/base/renewed.h"
#include "runtime/base/text.h"
#include "runtime/calls/table.h"
#include "runtime/core/signals.h"
#include "runtime/core/timers.h"
#include "runtime/core/turn.h"
#include "runtime/glibc/kind.h"
#include "runtime/modules/modules.h"
#include "runtime/modules/unwind.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/futex.h>
#include <sys/ioctl.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

typedef void signal_handler(int signal, siginfo_t *info, void *context);

/* Copies of what the target passed, with the kernel's ids in them. */
struct copies {
    struct sigevent event;
    struct kernel_action action;
    struct __user_cap_header_struct capabilities;
    signal_handler *old_handler;
};

/* The target's handlers that take a siginfo_t. */
static signal_handler *handlers[LAST_SIGNAL + 1];

static RUN_STATE(bool, any_signalfd);

static void show(int32_t *id)
{
    *id = id_to_virtual(*id);
}

static bool has_sender(int signal, int code)
{
    return code == SI_USER || code == SI_TKILL || code == SI_QUEUE || code == SI_MESGQ ||
           (signal == SIGCHLD && code > 0);
}

static void show_sender(siginfo_t *info)
{
    if (info && has_sender(info->si_signo, info->si_code))
        show(&info->si_pid);
}

/* Not an id, but this is where the details of a signal pass on their way to the target. */
static int true_overrun(int id, int signal, int carried)
{
    struct thread *self = runtime_enter();
    if (!self)
        return carried;
    const int overrun = timer_signal_overrun(id, signal, carried);
    runtime_leave(self);
    return overrun;
}

static void forward_signal(int signal, siginfo_t *info, void *context)
{
    show_sender(info);
    if (info && info->si_code == SI_TIMER)
        info->si_overrun = true_overrun(info->si_timerid, signal, info->si_overrun);
    handlers[signal](signal, info, context);
}

static void wrap_handler(long args[6], struct copies *copies)
{
    const struct kernel_action *action = (const struct kernel_action *)args[1];
    const int signal = (int)args[0];
    if (!signal_bit(signal))
        return;
    copies->old_handler = handlers[signal];
    if (is_wild(action) || !(action->flags & SA_SIGINFO) || action->handler == SIG_DFL ||
        action->handler == SIG_IGN)
        return;
    copies->action = *action;
    copies->action.handler = forward_signal;
    handlers[signal] = action->handler;
    args[1] = (long)&copies->action;
}

static bool is_not_kernels(long id)
{
    return id_is_virtual(id) || (run_is_resumed() && renewed_id_now((int32_t)id) != id);
}

static void to_real(long args[6], argument which)
{
    if (which && is_not_kernels(__builtin_labs((int32_t)args[which - 1])))
        args[which - 1] = id_to_real((int32_t)args[which - 1]);
}

/* A negative clock holds a thread's or a process's id, inverted, above three bits. */
static void clock_to_real(long *clock)
{
    const int32_t id = ~((int32_t)*clock >> 3);
    if ((int32_t)*clock < 0 && is_not_kernels(id))
        *clock = (int32_t)(~(uint32_t)id_to_real(id) << 3 | (*clock & 7));
}

static void timer_thread_to_real(long args[6], struct copies *copies)
{
    const struct sigevent *event = (const struct sigevent *)args[1];
    if (!is_readable(event) || event->sigev_notify != SIGEV_THREAD_ID)
        return;
    copies->event = *event;
    copies->event._sigev_un._tid = id_to_real(event->_sigev_un._tid);
    args[1] = (long)&copies->event;
}

/* The kernel writes to the header only if it does not know its version. */
static void capability_owner_to_real(long args[6], struct copies *copies)
{
    const struct __user_cap_header_struct *header = (const void *)args[0];
    if (!is_readable(header) || header->version != _LINUX_CAPABILITY_VERSION_3 ||
        !is_not_kernels(header->pid))
        return;
    copies->capabilities =
        (struct __user_cap_header_struct){header->version, id_to_real(header->pid)};
    args[0] = (long)&copies->capabilities;
}

/* The kernel compares the owner that such a lock names with its own id for the thread. */
static bool is_own_kind_of_lock(const struct syscall_frame *frame)
{
    const long command = frame->args[1] & FUTEX_CMD_MASK;
    const bool names_owner = frame->rax == SYS_set_robust_list || command == FUTEX_LOCK_PI ||
                             command == FUTEX_LOCK_PI2 || command == FUTEX_TRYLOCK_PI ||
                             command == FUTEX_UNLOCK_PI || command == FUTEX_WAIT_REQUEUE_PI;
    /* musl takes its id from gettid after a fork. Every glibc registers a list for each thread. */
    if (modules_entered && (libc_kind != LIBC_GLIBC || frame->rax == SYS_set_robust_list))
        return names_owner && libc_kind != LIBC_GLIBC;
    return names_owner && call_is_raw(&(struct call){.caller = &frame->caller});
}

static void translate_in(struct syscall_frame *frame, const struct syscall_row *row,
                         struct copies *copies)
{
    long *args = frame->args;
    to_real(args, row->process);
    to_real(args, row->thread);
    switch (frame->rax) {
    case SYS_waitid:
    case SYS_setpgid:
        to_real(args, ARG(1));
        break;
    case SYS_capget:
    case SYS_capset:
        capability_owner_to_real(args, copies);
        break;
    case SYS_timer_create:
        timer_thread_to_real(args, copies);
        __attribute__((fallthrough));
    case SYS_clock_gettime:
    case SYS_clock_getres:
    case SYS_clock_nanosleep:
        clock_to_real(&args[0]);
        break;
    case SYS_rt_sigaction:
        wrap_handler(args, copies);
        break;
    case SYS_futex:
    case SYS_set_robust_list:
        if (is_own_kind_of_lock(frame))
            ids_give_up("has robust or priority-inheriting locks of its own making", "");
        break;
    default:
        break;
    }
}

static void show_signal_records(long fd, struct signalfd_siginfo *records, size_t bytes)
{
    char link[40], kind[32] = "";
    text_format(link, sizeof link, "/proc/thread-self/fd/%d", (int)fd);
    KERNEL(SYS_readlink, link, kind, sizeof kind - 1);
    for (size_t i = 0; strcmp(kind, "anon_inode:[signalfd]") == 0 && i < bytes / sizeof *records;
         i++)
        if (has_sender((int)records[i].ssi_signo, records[i].ssi_code))
            show((int32_t *)&records[i].ssi_pid);
        else if (records[i].ssi_code == SI_TIMER)
            records[i].ssi_overrun = (uint32_t)true_overrun(
                (int)records[i].ssi_tid, (int)records[i].ssi_signo, (int)records[i].ssi_overrun);
}

/* The keeper makes a snapshot's sockets anew. */
static void show_peer(struct ucred *peer)
{
    if (peer->pid == shared->control.keeper)
        renewed_ids_show("asks who is at the other end of a socket", "");
    show(&peer->pid);
}

static void show_ipc_status(long number, const long args[6])
{
    if (number == SYS_shmctl && (int)args[1] == IPC_STAT) {
        show(&((struct shmid_ds *)args[2])->shm_cpid);
        show(&((struct shmid_ds *)args[2])->shm_lpid);
    } else if (number == SYS_msgctl && (int)args[1] == IPC_STAT) {
        show(&((struct msqid_ds *)args[2])->msg_lspid);
        show(&((struct msqid_ds *)args[2])->msg_lrpid);
    } else if ((int)args[1] != IPC_RMID && (int)args[1] != IPC_SET) {
        ids_give_up("lists System V objects", "");
    }
}

/* For a call that has succeeded. */
static long translate_out(long number, const struct syscall_frame *frame,
                          const struct copies *copies)
{
    const long *args = frame->args, result = frame->rax;
    switch (number) {
    case SYS_getppid:
        return id_to_virtual(renewed_parent((int32_t)result));
    case SYS_getpid:
    case SYS_gettid:
    case SYS_getpgrp:
    case SYS_getpgid:
    case SYS_getsid:
    case SYS_setsid:
    case SYS_wait4:
        return id_to_virtual((int32_t)result);
    case SYS_semctl:
        return (int)args[2] == GETPID ? id_to_virtual((int32_t)result) : result;
    case SYS_waitid:
        show_sender((siginfo_t *)args[2]);
        break;
    case SYS_rt_sigtimedwait:
        show_sender((siginfo_t *)args[1]);
        break;
    case SYS_rt_sigaction:
        if (args[2] && ((struct kernel_action *)args[2])->handler == forward_signal)
            ((struct kernel_action *)args[2])->handler = copies->old_handler;
        break;
    case SYS_signalfd:
    case SYS_signalfd4:
        *any_signalfd = true;
        break;
    case SYS_read:
        if (*any_signalfd && result > 0 && (size_t)result % sizeof(struct signalfd_siginfo) == 0)
            show_signal_records(args[0], (struct signalfd_siginfo *)args[1], (size_t)result);
        break;
    case SYS_readv:
        if (*any_signalfd && result > 0)
            show_signal_records(args[0], ((const struct iovec *)args[1])->iov_base,
                                least((size_t)result, ((const struct iovec *)args[1])->iov_len));
        break;
    case SYS_fcntl:
        if (((int)args[1] == F_GETLK || (int)args[1] == F_OFD_GETLK) &&
            ((struct flock *)args[2])->l_type != F_UNLCK)
            show(&((struct flock *)args[2])->l_pid);
        break;
    case SYS_ioctl:
        if ((uint32_t)args[1] == TIOCGPGRP || (uint32_t)args[1] == TIOCGSID)
            show((int32_t *)args[2]);
        break;
    case SYS_getsockopt:
        if ((int)args[1] == SOL_SOCKET && (int)args[2] == SO_PEERCRED &&
            *(const socklen_t *)args[4] >= sizeof(pid_t))
            show_peer((struct ucred *)args[3]);
        break;
    case SYS_setsockopt:
        if ((int)args[1] == SOL_SOCKET && (int)args[2] == SO_PASSCRED)
            ids_give_up("passes credentials over a socket", "");
        break;
    case SYS_socket: /* such a socket's address is the real id */
        if ((int)args[0] == AF_NETLINK && !unwind_is_from_library(&frame->caller))
            ids_give_up("opens a netlink socket", "");
        break;
    case SYS_fanotify_init:
        ids_give_up("uses fanotify", "");
        break;
    case SYS_shmctl:
    case SYS_msgctl:
        show_ipc_status(number, args);
        break;
    default:
        break;
    }
    return result;
}

static bool is_number(const char *text)
{
    return text_number(&text, 10) && (*text == '\0' || *text == '/');
}

/* Whether reading this would show an id. `path` is what follows "/proc". */
static bool lists_ids(const char *path)
{
    static const char *const names[] = {"",      ".",       "self",  "thread-self",
                                        "task",  "status",  "sched", "children",
                                        "locks", "pid_max", "timers"};
    const char *name = text_base_name(path);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return *name || !text_find(path, "/fd/");
    return (strcmp(name, "stat") == 0 && name != path + 1) || text_after(path, "/sysvipc") ||
           (is_number(name) && !text_find(path, "/fd/"));
}

static bool names_virtual_id(const char *path)
{
    for (; *path; path++) {
        const char *digits = path + 1;
        if (*path == '/' && is_not_kernels((long)text_number(&digits, 10)))
            return true;
    }
    return false;
}

static void check_path(long number, const struct syscall_frame *frame)
{
    const char *path =
        (const char *)argument_value(frame->args, path_call(number)->paths[0].path, 0);
    if (kernel_failed(frame->rax) && (frame->rax != -ENOENT || !is_readable(path)))
        return;
    const char *rest = !path || is_wild(path) ? NULL : text_after(path + (*path == '/'), "proc");
    if (!rest || (*rest && *rest != '/'))
        return;
    const bool reads = path_call(number)->paths[0].use == PATH_OPENS || number == SYS_chdir ||
                       number == SYS_readlink || number == SYS_readlinkat;
    /* Servers read their own size there now and then, and no more. */
    if (shared->ids.are_real && (!strcmp(rest, "/self/stat") || !strcmp(rest, "/self/status")))
        return;
    if (names_virtual_id(rest))
        ids_give_up("looks for one of its processes in /proc", "");
    else if (reads && !kernel_failed(frame->rax) && lists_ids(rest))
        ids_give_up("reads ", path);
}

/* The kernel knows no virtual id, and all jobs have the same ones to make names from. */
static void check_failure(long number, const struct syscall_row *row, long error)
{
    const bool is_translated =
        row->process || row->thread || number == SYS_futex || number == SYS_pidfd_send_signal;
    if ((error == -ESRCH && !is_translated) || (error == -EPERM && number == SYS_sendmsg))
        ids_give_up("names a process or thread to ", row->name ? row->name : "a rare system call");
    else if (number == SYS_setpgid)
        renewed_ids_show("moves a process to another group", "");
    else if (error == -EADDRINUSE && shared->ids.were_shown)
        ids_give_up("asked for a socket address that was taken", "");
}

bool ids_translate(struct syscall_frame *frame, bool (*dispatch)(struct syscall_frame *frame))
{
    const long number = frame->rax;
    const struct syscall_row *row = syscall_row(number);
    struct copies copies;
    copies.old_handler = NULL;
    translate_in(frame, row, &copies);
    if (!dispatch(frame))
        return false;
    if (path_call(number)->paths[0].path)
        check_path(number, frame);
    if (kernel_failed(frame->rax))
        check_failure(number, row, frame->rax);
    else
        frame->rax = translate_out(number, frame, &copies);
    return true;
}

static long own_id_call(struct call *call)
{
    ids_note_if_real();
    if (call->number == SYS_gettid && !shared->ids.asked_for_thread)
        shared->ids.asked_for_thread = !unwind_is_from_library(call->caller);
    return KERNEL(call->number);
}

SYSCALLS(id_calls) = {
    SYSCALL(getpid, own_id_call, OP_NONE, 0, UNDO(NOTHING)),
    SYSCALL(gettid, own_id_call, OP_NONE, 0, UNDO(NOTHING)),
    PLAIN(getpgid, .process = ARG(0)),
    PLAIN(getsid, .process = ARG(0)),
    PLAIN(setpgid, .process = ARG(0)),
    PLAIN(sched_getparam, .thread = ARG(0)),
    PLAIN(sched_setparam, .thread = ARG(0)),
    PLAIN(sched_setscheduler, .thread = ARG(0)),
    PLAIN(sched_rr_get_interval, .thread = ARG(0)),
    PLAIN(getpriority, .process = ARG(1)),
    PLAIN(setpriority, .process = ARG(1)),
};
