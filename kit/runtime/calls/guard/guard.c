#include "guard.h"

#include "guard/judge.h"
#include "owners.h"
#include "protocol/arch/kernel.h"
#include "protocol/executable.h"
#include "runtime/base/text.h"
#include "runtime/calls/exec.h"
#include "runtime/calls/io/address.h"
#include "runtime/calls/known.h"
#include "runtime/core/ending.h"
#include "runtime/core/lifetime.h"
#include "runtime/modules/unwind.h"
#include "script.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sysmacros.h>

static __attribute__((noreturn)) void ask_for(enum need need, const char *path)
{
    judge_stop(shared, need, path, 0);
    run_finish(ENDING_ISOLATE);
}

bool guard_will_create_ipc(const struct call *call)
{
    if (!ipc_may_be_made(call->number, call->args))
        return false;
    const long existing = ipc_has_name(call->number, call->args)
                              ? KERNEL(call->number, call->args[0], 0, 0, 0)
                              : -ENOENT;
    if (call->number == SYS_mq_open && existing >= 0)
        KERNEL(SYS_close, existing);
    if (existing == -ENOENT && shared->ipc.count >= MAX_IPC_OBJECTS)
        run_abandon("the target made more than %d IPC objects in one run; give it less work",
                    MAX_IPC_OBJECTS);
    return existing == -ENOENT;
}

void guard_note_ipc(const struct call *call, long result)
{
    if (result >= 0)
        ipc_note(shared, call->number, result, (const char *)call->args[0]);
}

static struct judge *take_judge(struct guarded_call *call)
{
    if (!call->judge && !(call->judge = judge_take(shared, 0)))
        ask_for(call->guards & NEED_FILES ? NEED_FILES : NEED_UNSEEN_CALLS,
                "a call when no memory is left");
    return call->judge;
}

static void give_judge_back(struct guarded_call *call)
{
    if (call->judge)
        judge_give_back(call->judge);
    call->judge = NULL;
}

/* For code whose calls the runtime will not see. Only the keeper can then stop its signals. */
static void check_unseen(uint32_t guards, const char *path)
{
    if (guards && !shared->isolation.supervised)
        ask_for(NEED_UNSEEN_CALLS, path);
    if (guards & NEED_FILES)
        ask_for(NEED_FILES, "/");
}

static void check_program(const struct guarded_call *call, const char *path)
{
    const int folder = call->number == SYS_execveat ? (int)call->args[0] : AT_FDCWD;
    if (exec_can_control(call->number, call->args))
        return;
    if (executable_inspect(folder, path) == EXECUTABLE_SETUID &&
        (shared->settings.user != 0 || KERNEL(SYS_prctl, PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) > 0))
        shared->isolation.withheld_privilege = true;
    check_unseen(call->guards, path);
}

void guard_library(const char *path)
{
    if (shared && !shared->isolation.supervised && strcmp(text_base_name(path), "libc.so.6") == 0)
        check_unseen(shared->control.guards, path);
}

static bool is_sound_pointer(long pointer)
{
    return !pointer || is_readable((const void *)(pointer & ~7L));
}

static bool concerns_files(const struct guarded_call *call, const struct path_call *paths)
{
    const long *args = call->args;
    if (call->number == SYS_openat2 && !is_sound_pointer(args[2]))
        return false;
    const bool reading_counts =
        has_copies(call->guards) || (has_view(call->guards) && paths->paths[0].use == PATH_OPENS);
    return (reading_counts || path_call_may_change(call->number, args)) &&
           is_sound_pointer(argument_value(args, paths->paths[0].path, 0)) &&
           is_sound_pointer(argument_value(args, paths->paths[1].path, 0));
}

static enum ruling rule_on_files(struct guarded_call *call, const struct path_call *paths)
{
    long *args = call->args;
    const char *name = (const char *)args[0];
    const enum ruling ruling = concerns_files(call, paths)
                                   ? judge_files(take_judge(call), call->number, args)
                                   : RULING_MAKE;
    if (paths->paths[0].use != PATH_RUNS || ruling == RULING_STOP || ruling == RULING_ANSWER)
        return ruling;
    long *path = &args[paths->paths[0].path - 1];
    if (ruling == RULING_REDIRECT) {
        static char program[PATH_MAX];
        text_format(program, sizeof program, "%s", (const char *)*path);
        *path = (long)program;
    }
    give_judge_back(call); /* after vfork, a call that succeeds would keep it from the parent */
    if (has_copies(call->guards) && call->number == SYS_execve)
        script_redirect(args, name);
    check_program(call, (const char *)*path);
    return ruling;
}

static enum ruling rule_on_address(struct guarded_call *call, const struct syscall_row *row)
{
    const bool binds = row->flags & CALL_BINDS;
    if (!binds && !(call->guards & (NEED_NETWORK | NEED_SERVER | NEED_COPIES | NEED_EARLY_COPY)))
        return RULING_MAKE;
    const struct msghdr *message = (const void *)argument_value(call->args, row->message, 0);
    long named[2] = {0};
    if (message && is_readable(message)) {
        named[0] = (long)message->msg_name;
        named[1] = message->msg_namelen;
    }
    long *address = row->address ? &call->args[row->address - 1] : named;
    const union socket_address *peer = (const void *)address[0];
    if (!peer || !is_readable(peer))
        return RULING_MAKE;
    const enum ruling ruling =
        judge_address(take_judge(call), AT_FDCWD, address, binds,
                      address_is_internet(peer) && address_has_member_port(peer));
    if (ruling == RULING_REDIRECT && message && call->number == SYS_sendmsg) {
        call->message = *message;
        call->message.msg_name = (void *)named[0];
        call->message.msg_namelen = (socklen_t)named[1];
        call->args[row->message - 1] = (long)&call->message;
    }
    return ruling;
}

static enum ruling rule_on_signal(struct guarded_call *call, bool is_modelled)
{
    const int pid = (int)call->args[0];
    /* The handler takes "every process" to mean those of the run. */
    if (call->number != SYS_pidfd_send_signal && is_modelled &&
        (pid == -1 || (pid > 0 && process_by_pid(pid) != INDEX_NONE)))
        return RULING_MAKE;
    return judge_signal(take_judge(call), call->number, call->args);
}

static void check_ipc(const struct guarded_call *call)
{
    const enum need need = ipc_need(call->guards, call->number, call->args);
    if (need)
        ask_for(need, "");
}

static bool names_socket(long number)
{
    return number == SYS_getsockname || number == SYS_getpeername;
}

/* Copies are thrown away, and so are the files that a guarded run has made. Nothing is gained by
 * writing them out. */
static bool only_waits_for_disk(uint32_t guards, bool is_modelled, long number, const long args[6])
{
    struct stat status = {0};
    return (number == SYS_fsync || number == SYS_fdatasync) &&
           !(KERNEL(SYS_fcntl, args[0], F_GETFL) & O_PATH) &&
           KERNEL(SYS_fstat, args[0], &status) == 0 &&
           (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) &&
           (has_copies(guards) || ((guards & NEED_FILES) && is_modelled &&
                                   known_has(status.st_dev, status.st_ino, FACT_MADE)));
}

static enum ruling answer_at_once(struct guarded_call *call)
{
    take_judge(call)->answer = 0;
    return RULING_ANSWER;
}

bool guard_before(struct guarded_call *call, const struct syscall_row *row, long number,
                  long args[6], bool is_modelled)
{
    call->guards = shared ? shared->control.guards : 0;
    call->number = number;
    call->args = args;
    call->judge = NULL;
    if (!call->guards)
        return true;
    const struct path_call *paths = path_call(number);
    enum ruling ruling = RULING_MAKE;
    /* Under control the runtime refuses io_uring itself. */
    if (paths->paths[0].use && !(number == SYS_io_uring_setup && is_modelled))
        ruling = rule_on_files(call, paths);
    else if (row->address || row->message)
        ruling = rule_on_address(call, row);
    else if (row->signal)
        ruling = rule_on_signal(call, is_modelled);
    else if (row->gets_ipc)
        check_ipc(call);
    else if (only_waits_for_disk(call->guards, is_modelled, number, args))
        ruling = answer_at_once(call);
    else if (has_copies(call->guards) && names_socket(number))
        call->address_room = args[2] && is_sound_pointer(args[2]) ? *(socklen_t *)args[2] : 0;
    if (ruling == RULING_STOP)
        run_finish(ENDING_ISOLATE);
    if (ruling == RULING_ANSWER) {
        call->result = call->judge->answer;
        call->guards = 0;
    }
    /* The call may wait for long, and only a redirected one points into the judge. */
    if (ruling != RULING_REDIRECT)
        give_judge_back(call);
    return ruling != RULING_ANSWER;
}

static void disguise_statx(struct statx *wide)
{
    struct stat status = {.st_dev = makedev(wide->stx_dev_major, wide->stx_dev_minor),
                          .st_ino = wide->stx_ino,
                          .st_nlink = wide->stx_nlink,
                          .st_mode = wide->stx_mode,
                          .st_uid = wide->stx_uid,
                          .st_gid = wide->stx_gid,
                          .st_size = (off_t)wide->stx_size,
                          .st_mtim = {wide->stx_mtime.tv_sec, wide->stx_mtime.tv_nsec},
                          .st_ctim = {wide->stx_ctime.tv_sec, wide->stx_ctime.tv_nsec}};
    copies_disguise(shared, &status);
    wide->stx_dev_major = major(status.st_dev);
    wide->stx_dev_minor = minor(status.st_dev);
    wide->stx_ino = status.st_ino;
    wide->stx_nlink = (uint32_t)status.st_nlink;
    wide->stx_uid = status.st_uid;
    wide->stx_gid = status.st_gid;
    wide->stx_size = (uint64_t)status.st_size;
    wide->stx_ctime.tv_sec = status.st_ctim.tv_sec;
    wide->stx_ctime.tv_nsec = (uint32_t)status.st_ctim.tv_nsec;
}

static void disguise_address(struct sockaddr_un *address, socklen_t *size)
{
    const socklen_t before_path = offsetof(struct sockaddr_un, sun_path);
    if (*size > before_path && address->sun_family == AF_UNIX)
        *size = before_path +
                (socklen_t)judge_disguise_path(shared, address->sun_path, *size - before_path);
}

/* Makes what a call has said of the copies true of the files that they stand for. */
static long disguise(struct guarded_call *call)
{
    const struct path_call *paths = path_call(call->number);
    void *data = (void *)argument_value(call->args, paths->data, call->args[0]);
    if (paths->data_kind == DATA_STAT)
        copies_disguise(shared, data);
    else if (paths->data_kind == DATA_STATX)
        disguise_statx(data);
    else if (paths->data_kind == DATA_ENTRIES)
        copies_disguise_entries(&take_judge(call)->walker.copier, (int)call->args[0], data,
                                (size_t)call->result);
    else if (paths->data_kind == DATA_LINK_TEXT || call->number == SYS_getcwd)
        return (long)judge_disguise_path(shared, data, (size_t)call->result);
    else if (names_socket(call->number) && *(socklen_t *)call->args[2] <= call->address_room)
        disguise_address((void *)call->args[1], (socklen_t *)call->args[2]);
    return call->result;
}

static void check_view(const struct guarded_call *call)
{
    if (call->result < 0 &&
        judge_view_result(shared, call->number, call->args, call->result) == RULING_STOP)
        run_finish(ENDING_ISOLATE);
    if (call->number == SYS_mmap && !(call->args[3] & MAP_ANONYMOUS))
        judge_note_mapping(shared, (int)call->args[4]);
}

long guard_after(struct guarded_call *call)
{
    if (has_view(call->guards))
        check_view(call);
    else if (has_copies(call->guards) && call->result >= 0)
        call->result = disguise(call);
    if ((call->guards & NEED_NETWORK) && shared->settings.user != 0 && call->result == 0)
        owners_restore(call->number, call->args);
    give_judge_back(call);
    return call->result;
}
