#include "guard.h"

#include "address.h"
#include "exec.h"
#include "protocol/arch/kernel.h"
#include "runtime/base/text.h"
#include "runtime/core/ending.h"
#include "runtime/modules/unwind.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/ipc.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum change {
    CHANGES_NOTHING,
    CHANGES_CONTENT, /* of what the path leads to, which it may create */
    CHANGES_EXISTING,
    REMOVES_NAME,
    ADDS_NAME,
    REPLACES_NAME
};

/* An argument's position, from 1; 0 for none. */
struct path_rule {
    uint8_t change;
    uint8_t directory;
    uint8_t path;
};

#ifndef SYS_fchmodat2
#define SYS_fchmodat2 452
#endif

static const struct path_rule rules[][2] = {
    [SYS_open] = {{CHANGES_CONTENT, 0, 1}},
    [SYS_openat] = {{CHANGES_CONTENT, 1, 2}},
    [SYS_openat2] = {{CHANGES_CONTENT, 1, 2}},
    [SYS_creat] = {{CHANGES_CONTENT, 0, 1}},
    [SYS_truncate] = {{CHANGES_EXISTING, 0, 1}},
    [SYS_chmod] = {{CHANGES_EXISTING, 0, 1}},
    [SYS_fchmod] = {{CHANGES_EXISTING, 1, 0}},
    [SYS_fchmodat] = {{CHANGES_EXISTING, 1, 2}},
    [SYS_fchmodat2] = {{CHANGES_EXISTING, 1, 2}},
    [SYS_chown] = {{CHANGES_EXISTING, 0, 1}},
    [SYS_fchown] = {{CHANGES_EXISTING, 1, 0}},
    [SYS_lchown] = {{REMOVES_NAME, 0, 1}},
    [SYS_fchownat] = {{CHANGES_EXISTING, 1, 2}, {REMOVES_NAME, 1, 2}},
    [SYS_utime] = {{CHANGES_EXISTING, 0, 1}},
    [SYS_utimes] = {{CHANGES_EXISTING, 0, 1}},
    [SYS_futimesat] = {{CHANGES_EXISTING, 1, 2}},
    [SYS_utimensat] = {{CHANGES_EXISTING, 1, 2}, {REMOVES_NAME, 1, 2}},
    [SYS_setxattr] = {{CHANGES_EXISTING, 0, 1}},
    [SYS_lsetxattr] = {{REMOVES_NAME, 0, 1}},
    [SYS_fsetxattr] = {{CHANGES_EXISTING, 1, 0}},
    [SYS_removexattr] = {{CHANGES_EXISTING, 0, 1}},
    [SYS_lremovexattr] = {{REMOVES_NAME, 0, 1}},
    [SYS_fremovexattr] = {{CHANGES_EXISTING, 1, 0}},
    /* Parallel runs would shut each other out. Other exclusive locks need a file open to write. */
    [SYS_flock] = {{CHANGES_EXISTING, 1, 0}},
    [SYS_unlink] = {{REMOVES_NAME, 0, 1}},
    [SYS_unlinkat] = {{REMOVES_NAME, 1, 2}},
    [SYS_rmdir] = {{REMOVES_NAME, 0, 1}},
    [SYS_mkdir] = {{ADDS_NAME, 0, 1}},
    [SYS_mkdirat] = {{ADDS_NAME, 1, 2}},
    [SYS_mknod] = {{ADDS_NAME, 0, 1}},
    [SYS_mknodat] = {{ADDS_NAME, 1, 2}},
    [SYS_symlink] = {{ADDS_NAME, 0, 2}},
    [SYS_symlinkat] = {{ADDS_NAME, 2, 3}},
    /* A second name would let the file be changed from inside the temporary folder. */
    [SYS_link] = {{ADDS_NAME, 0, 2}, {CHANGES_EXISTING, 0, 1}},
    [SYS_linkat] = {{ADDS_NAME, 3, 4}, {CHANGES_EXISTING, 1, 2}},
    [SYS_rename] = {{REPLACES_NAME, 0, 2}, {REMOVES_NAME, 0, 1}},
    [SYS_renameat] = {{REPLACES_NAME, 3, 4}, {REMOVES_NAME, 1, 2}},
    [SYS_renameat2] = {{REPLACES_NAME, 3, 4}, {REMOVES_NAME, 1, 2}},
};

static __attribute__((noreturn)) void ask_for(enum need need, const char *path)
{
    shared->isolation.need = need;
    text_format(shared->isolation.path, sizeof shared->isolation.path, "%s", path);
    run_finish(ENDING_ISOLATE);
}

static bool is_within(const char *path, const char *folder)
{
    const char *rest = text_after(path, folder);
    return rest && (*rest == '\0' || *rest == '/');
}

static bool is_real_file(const char *path)
{
    if (path[0] != '/' || text_after(path, "/memfd:") || is_within(path, shared->settings.tmpdir))
        return false;
    return is_within(path, "/dev/shm") ||
           !(is_within(path, "/dev") || is_within(path, "/proc") || is_within(path, "/sys"));
}

static long open_parent(long directory, const char *path, char scratch[PATH_MAX])
{
    size_t length = text_format(scratch, PATH_MAX, "%s", path);
    while (length > 1 && scratch[length - 1] == '/')
        length--;
    while (length > 0 && scratch[length - 1] != '/')
        length--;
    text_format(scratch + length, PATH_MAX - length, ".");
    return KERNEL(SYS_openat, directory, scratch, O_PATH | O_CLOEXEC);
}

/* What the call would change, or a negative number if it would fail or change nothing lasting. */
static long open_changed(enum change change, long directory, const char *path,
                         char scratch[PATH_MAX])
{
    struct stat status = {0};
    if (!path || !*path)
        return change == CHANGES_EXISTING ? KERNEL(SYS_fcntl, directory, F_DUPFD_CLOEXEC, 0) : -1;
    const bool named = KERNEL(SYS_newfstatat, directory, path, &status, AT_SYMLINK_NOFOLLOW) == 0;
    if (change != CHANGES_CONTENT && change != CHANGES_EXISTING)
        return change == REPLACES_NAME || named == (change == REMOVES_NAME)
                   ? open_parent(directory, path, scratch)
                   : -1;
    if (KERNEL(SYS_newfstatat, directory, path, &status, 0) == 0)
        return change == CHANGES_EXISTING || S_ISREG(status.st_mode)
                   ? KERNEL(SYS_openat, directory, path, O_PATH | O_CLOEXEC)
                   : -1;
    if (change == CHANGES_CONTENT && named) /* a dangling link may lead anywhere */
        ask_for(NEED_FILES, "/");
    return change == CHANGES_CONTENT ? open_parent(directory, path, scratch) : -1;
}

static void check_path(enum change change, long directory, const char *path)
{
    if (path && !is_readable((const void *)((uintptr_t)path & ~7UL)))
        return;
    /* Too large for a fiber's stack, and tasks that lack the turn come here too. */
    const long memory = KERNEL(SYS_mmap, NULL, PATH_MAX, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (kernel_failed(memory))
        ask_for(NEED_FILES, "/");
    char *resolved = (char *)memory;
    const long fd = open_changed(change, directory, path, resolved);
    if (fd == -EMFILE || fd == -ENFILE) /* there is no telling where it leads */
        ask_for(NEED_FILES, "/");
    if (fd >= 0) {
        char link[40];
        text_format(link, sizeof link, "/proc/thread-self/fd/%ld", fd);
        const long length = KERNEL(SYS_readlink, link, resolved, PATH_MAX - 1);
        KERNEL(SYS_close, fd);
        resolved[length < 0 ? 0 : length] = '\0';
        if (length < 0 || is_real_file(resolved))
            ask_for(NEED_FILES, length < 0 ? "/" : resolved);
    }
    KERNEL(SYS_munmap, memory, PATH_MAX);
}

static bool only_reads(const struct syscall_frame *frame)
{
    const long *args = frame->args;
    if (frame->rax == SYS_flock)
        return !(args[1] & LOCK_EX);
    if (frame->rax != SYS_open && frame->rax != SYS_openat && frame->rax != SYS_openat2)
        return false;
    long flags = args[frame->rax == SYS_open ? 1 : 2];
    if (frame->rax == SYS_openat2)
        flags = is_readable((const void *)flags) ? *(const long *)flags : 0;
    return (flags & (O_ACCMODE | O_CREAT | O_TRUNC)) == O_RDONLY;
}

static void check_files(const struct syscall_frame *frame)
{
    const long *args = frame->args;
    if ((frame->rax == SYS_execve || frame->rax == SYS_execveat) &&
        !exec_can_control(frame->rax, args))
        ask_for(NEED_FILES, "/"); /* what it does cannot be seen */
    if ((size_t)frame->rax >= COUNT_OF(rules) || only_reads(frame))
        return;
    for (const struct path_rule *rule = rules[frame->rax];
         rule < rules[frame->rax] + 2 && rule->change; rule++)
        check_path(rule->change, rule->directory ? (int)args[rule->directory - 1] : AT_FDCWD,
                   rule->path ? (const char *)args[rule->path - 1] : NULL);
}

static void check_bind(const union socket_address *address, long size, uint32_t guards)
{
    const bool named = address->any.sa_family == AF_UNIX && size > (long)sizeof(sa_family_t);
    const bool abstract = named && !address->local.sun_path[0];
    if (named && !abstract && (guards & NEED_FILES))
        check_path(ADDS_NAME, AT_FDCWD, address->local.sun_path);
    if ((guards & NEED_LOOPBACK) &&
        (abstract || (address_is_internet(address) && address->v4.sin_port)))
        ask_for(NEED_LOOPBACK, "/");
}

static void check_peer(const union socket_address *address)
{
    if (!address || !is_readable(address) || !address_is_internet(address))
        return;
    const uint16_t port = __builtin_bswap16(address->v4.sin_port);
    const bool served_outside = shared->isolation.outside_ports[port / 8] >> port % 8 & 1;
    if (!address_is_loopback(address) || (served_outside && !address_has_member_port(address)))
        ask_for(NEED_NETWORK, "/");
}

static bool may_create_ipc(long number, const long args[6])
{
    if (number == SYS_mq_open)
        return args[1] & O_CREAT;
    return (number == SYS_shmget || number == SYS_semget || number == SYS_msgget) &&
           ((int)args[0] == IPC_PRIVATE || args[number == SYS_msgget ? 1 : 2] & IPC_CREAT);
}

static bool names_ipc(long number, const long args[6])
{
    return number == SYS_mq_open || (int)args[0] != IPC_PRIVATE;
}

bool guard_will_create_ipc(long number, const long args[6])
{
    if (!may_create_ipc(number, args))
        return false;
    const long existing = names_ipc(number, args) ? KERNEL(number, args[0], 0, 0, 0) : -ENOENT;
    if (number == SYS_mq_open && existing >= 0)
        KERNEL(SYS_close, existing);
    return existing == -ENOENT;
}

void guard_note_ipc(long number, const long args[6], long result)
{
    if (result < 0)
        return;
    struct ipc_object *object = &shared->ipc.objects[shared->ipc.count++ % MAX_IPC_OBJECTS];
    object->call = (int32_t)number;
    object->id = (int32_t)result;
    if (number == SYS_mq_open)
        text_format(object->name, sizeof object->name, "%s", (const char *)args[0]);
}

void guard_check(const struct syscall_frame *frame)
{
    const uint32_t guards = shared ? shared->control.guards : 0;
    const long *args = frame->args;
    if (guards & NEED_FILES)
        check_files(frame);
    if ((guards & NEED_ALONE) && may_create_ipc(frame->rax, args) && names_ipc(frame->rax, args))
        ask_for(NEED_ALONE, "/");
    if (guards && frame->rax == SYS_bind && is_readable((const void *)args[1]))
        check_bind((const union socket_address *)args[1], (int)args[2], guards);
    if (!(guards & NEED_NETWORK))
        return;
    if (frame->rax == SYS_connect || frame->rax == SYS_sendto)
        check_peer((const union socket_address *)args[frame->rax == SYS_connect ? 1 : 4]);
    else if ((frame->rax == SYS_sendmsg || frame->rax == SYS_sendmmsg) &&
             is_readable((void *)args[1]))
        check_peer(((const struct msghdr *)args[1])->msg_name);
}
