#include "guard.h"

#include "protocol/arch/kernel.h"
#include "runtime/base/text.h"
#include "runtime/calls/exec.h"
#include "runtime/calls/io/address.h"
#include "runtime/core/ending.h"
#include "runtime/modules/unwind.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/ipc.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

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
static long open_changed(enum path_use use, long directory, const char *path,
                         char scratch[PATH_MAX])
{
    const bool renames =
        use == PATH_CREATES || use == PATH_ADDS || use == PATH_REPLACES || use == PATH_REMOVES;
    struct stat status = {0};
    if (!path || !*path) {
        if (renames || use == PATH_OPENS)
            return -1;
        return directory == AT_FDCWD ? KERNEL(SYS_openat, directory, ".", O_PATH | O_CLOEXEC)
                                     : KERNEL(SYS_fcntl, directory, F_DUPFD_CLOEXEC, 0);
    }
    if (use == PATH_SETS_LINK_STATUS)
        return KERNEL(SYS_openat, directory, path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    const bool named = KERNEL(SYS_newfstatat, directory, path, &status, AT_SYMLINK_NOFOLLOW) == 0;
    if (renames)
        return use == PATH_REPLACES || named == (use == PATH_REMOVES)
                   ? open_parent(directory, path, scratch)
                   : -1;
    if (KERNEL(SYS_newfstatat, directory, path, &status, 0) == 0)
        return use != PATH_OPENS || S_ISREG(status.st_mode)
                   ? KERNEL(SYS_openat, directory, path, O_PATH | O_CLOEXEC)
                   : -1;
    if (use == PATH_OPENS && named) /* a dangling link may lead anywhere */
        ask_for(NEED_FILES, "/");
    return use == PATH_OPENS ? open_parent(directory, path, scratch) : -1;
}

static void check_path(enum path_use use, long directory, const char *path)
{
    if (path && !is_readable((const void *)((uintptr_t)path & ~7UL)))
        return;
    /* Too large for a fiber's stack, and tasks that lack the turn come here too. */
    const long memory = KERNEL(SYS_mmap, NULL, PATH_MAX, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (kernel_failed(memory))
        ask_for(NEED_FILES, "/");
    char *resolved = (char *)memory;
    const long fd = open_changed(use, directory, path, resolved);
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

/* A second name counts, as it would let the file be changed from inside the temporary folder. So
 * does an exclusive flock, with which parallel runs would shut each other out; other exclusive
 * locks need a file that is open to write. */
static bool changes(const struct syscall_row *row, enum path_use use, const long args[6])
{
    if (use == PATH_LOCKS)
        return argument_value(args, row->path_flags, 0) & LOCK_EX;
    return use != PATH_UNUSED && use != PATH_LOOKS && use != PATH_RUNS &&
           !syscall_only_reads(row, args);
}

static void check_files(const struct syscall_row *row, const long args[6])
{
    if (row->paths[0].use == PATH_RUNS && !exec_can_control(row->number, args))
        ask_for(NEED_FILES, "/"); /* what it does cannot be seen */
    for (size_t i = MAX_PATH_ARGUMENTS; i-- > 0;) {
        const struct path_argument *path = &row->paths[i];
        if (changes(row, path->use, args))
            check_path(syscall_path_use(row, path, args),
                       (int)argument_value(args, path->folder, AT_FDCWD),
                       (const char *)argument_value(args, path->path, 0));
    }
}

static void check_bind(const union socket_address *address, long size, uint32_t guards)
{
    const bool named = address->any.sa_family == AF_UNIX && size > (long)sizeof(sa_family_t);
    const bool abstract = named && !address->local.sun_path[0];
    if (named && !abstract && (guards & NEED_FILES))
        check_path(PATH_CREATES, AT_FDCWD, address->local.sun_path);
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

static bool may_create_ipc(const struct syscall_row *row, const long args[6])
{
    const long flags = argument_value(args, row->ipc_flags, 0);
    if (row->number == SYS_mq_open)
        return flags & O_CREAT;
    return row->ipc_flags && ((int)args[0] == IPC_PRIVATE || flags & IPC_CREAT);
}

static bool names_ipc(const struct syscall_row *row, const long args[6])
{
    return row->number == SYS_mq_open || (int)args[0] != IPC_PRIVATE;
}

bool guard_will_create_ipc(const struct call *call)
{
    if (!may_create_ipc(call->row, call->args))
        return false;
    const long existing =
        names_ipc(call->row, call->args) ? KERNEL(call->number, call->args[0], 0, 0, 0) : -ENOENT;
    if (call->number == SYS_mq_open && existing >= 0)
        KERNEL(SYS_close, existing);
    return existing == -ENOENT;
}

void guard_note_ipc(const struct call *call, long result)
{
    if (result < 0)
        return;
    struct ipc_object *object = &shared->ipc.objects[shared->ipc.count++ % MAX_IPC_OBJECTS];
    object->call = (int32_t)call->number;
    object->id = (int32_t)result;
    if (call->number == SYS_mq_open)
        text_format(object->name, sizeof object->name, "%s", (const char *)call->args[0]);
}

void guard_check(const struct syscall_row *row, const long args[6])
{
    const uint32_t guards = shared ? shared->control.guards : 0;
    if ((guards & NEED_FILES) && row->paths[0].use)
        check_files(row, args);
    if ((guards & NEED_ALONE) && may_create_ipc(row, args) && names_ipc(row, args))
        ask_for(NEED_ALONE, "/");
    const union socket_address *address = (const void *)argument_value(args, row->address, 0);
    const struct msghdr *message = (const void *)argument_value(args, row->message, 0);
    if (row->flags & CALL_BINDS) {
        if (guards && is_readable(address))
            check_bind(address, (int)argument_value(args, row->address + 1, 0), guards);
    } else if (guards & NEED_NETWORK) {
        check_peer(message && is_readable(message) ? message->msg_name : address);
    }
}
