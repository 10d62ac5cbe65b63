/* File-system calls. Those that processes race on are preemption points. */
#include "fifo.h"
#include "file_times.h"
#include "kernel_files.h"
#include "runtime/base/text.h"
#include "runtime/core/choice.h"
#include "runtime/core/wait.h"
#include "runtime/reuse/warm.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool shows_process(const char *path)
{
    return text_after(path, "/proc/") && strcmp(path, "/proc/self/exe") != 0;
}

static void note_opened(const char *path, long fd)
{
    const struct descriptor descriptor = descriptor_inspect(fd);
    if (descriptor.type == JOSTLE_TERMINAL ||
        (descriptor.type == JOSTLE_PIPE && fifo_is_outside(path)))
        descriptor_mark_outside(descriptor.inode);
    if (!world->begun)
        warm_note_descriptor(descriptor.type == JOSTLE_FILE ? fd : INT_MAX);
}

static void list_file(long fd)
{
    static char link[40], path[PATH_MAX];
    text_format(link, sizeof link, "/proc/thread-self/fd/%ld", fd);
    const long length = KERNEL(SYS_readlink, link, path, sizeof path - 1);
    path[length < 0 ? 0 : length] = '\0';
    if (path[0] == '/' && !text_after(path, shared->settings.tmpdir) &&
        !text_after(path, "/memfd:"))
        note_once(NOTE_FILE, 0, path);
}

static long open_at(struct call *call, long folder, const char *path, long flags)
{
    if (is_wild(path))
        return call_make(call);
    const bool reads_only = (flags & (O_ACCMODE | O_CREAT | O_TRUNC)) == O_RDONLY;
    if (!reads_only || shows_process(path))
        run_begin(call->self);
    struct stat before = {0};
    const bool missing = world->begun && KERNEL(SYS_newfstatat, folder, path, &before, 0) != 0;
    const bool creates = missing && (flags & O_CREAT);
    const long fd =
        S_ISFIFO(before.st_mode) ? fifo_open(call, folder, path, flags) : call_make(call);
    if (fd < 0)
        return fd;
    if (creates)
        file_entry_changed(folder, path, true);
    else if (flags & O_TRUNC)
        file_written_at(fd, "");
    else if (reads_only && !(flags & O_PATH))
        kernel_file_opened(path, (int)fd, flags);
    note_opened(path, fd);
    if (shared->settings.list_files && (flags & O_ACCMODE) != O_WRONLY && !(flags & O_PATH))
        list_file(fd);
    return fd;
}

static long open_call(struct call *call)
{
    const long *args = call->args;
    if (call->number == SYS_openat)
        return open_at(call, args[0], (const char *)args[1], args[2]);
    return open_at(call, AT_FDCWD, (const char *)args[0],
                   call->number == SYS_open ? args[1] : O_CREAT | O_WRONLY | O_TRUNC);
}

/* Which of a call's arguments, counted from 1, name the entries that it adds or removes. */
static const struct naming {
    uint16_t number;
    uint8_t old_path;
    uint8_t new_path;
    bool at; /* the argument before each path is its folder */
    bool creates;
} namings[] = {
    {SYS_unlink, 1, 0, false, false},  {SYS_unlinkat, 2, 0, true, false},
    {SYS_rmdir, 1, 0, false, false},   {SYS_rename, 1, 2, false, false},
    {SYS_renameat, 2, 4, true, false}, {SYS_renameat2, 2, 4, true, false},
    {SYS_link, 0, 2, false, false},    {SYS_linkat, 0, 4, true, false},
    {SYS_mkdir, 0, 1, false, true},    {SYS_mkdirat, 0, 2, true, true},
    {SYS_symlink, 0, 2, false, true},  {SYS_symlinkat, 0, 3, true, true},
    {SYS_mknod, 0, 1, false, true},    {SYS_mknodat, 0, 2, true, true},
};

static long entry_call(struct call *call)
{
    const struct naming *naming = namings;
    while (naming->number != call->number)
        naming++;
    const long result = call_make(call);
    const uint8_t paths[] = {naming->old_path, naming->new_path};
    for (size_t i = 0; result == 0 && i < COUNT_OF(paths); i++)
        if (paths[i])
            file_entry_changed(naming->at ? call->args[paths[i] - 2] : AT_FDCWD,
                               (const char *)call->args[paths[i] - 1], naming->creates);
    return result;
}

/* For a call that changes a file's contents, and cannot block. */
static long write_call(struct call *call)
{
    const long result = call_make(call);
    if (result >= 0 && call->number == SYS_truncate)
        file_written_at(AT_FDCWD, (const char *)call->args[0]);
    else if (result >= 0)
        file_written_at(call->args[call->number == SYS_copy_file_range ? 2 : 0], "");
    return result;
}

static long rewinding_call(struct call *call)
{
    const long *args = call->args;
    if (call->number == SYS_lseek ? args[1] == 0 && args[2] == SEEK_SET : args[3] == 0)
        kernel_file_rewound((int)args[0]);
    return call_make(call);
}

static long readlink_call(struct call *call)
{
    const char *path = (const char *)call->args[call->number == SYS_readlinkat];
    if (!is_wild(path) && shows_process(path))
        run_begin(call->self);
    return call_make(call);
}

#define LOOKS(name, path) SYSCALL(name, NULL, OP_FILE_LOOK, CALL_SHAREABLE | CALL_POINTS | (path))
#define CHANGES(name, path) SYSCALL(name, entry_call, OP_FILE_CHANGE, CALL_POINTS | (path))

SYSCALLS(file_calls) = {
    SYSCALL(open, open_call, OP_FILE_CHANGE, CALL_SHAREABLE | CALL_POINTS | CALL_PATH),
    SYSCALL(openat, open_call, OP_FILE_CHANGE, CALL_SHAREABLE | CALL_POINTS | CALL_PATH_AT),
    SYSCALL(creat, open_call, OP_FILE_CHANGE, CALL_POINTS | CALL_PATH),
    SYSCALL(readlink, readlink_call, OP_FILE_LOOK, CALL_SHAREABLE | CALL_PATH),
    SYSCALL(readlinkat, readlink_call, OP_FILE_LOOK, CALL_SHAREABLE | CALL_PATH_AT),
    LOOKS(access, CALL_PATH),
    LOOKS(faccessat, CALL_PATH_AT),
    LOOKS(faccessat2, CALL_PATH_AT),
    CHANGES(rename, CALL_PATH),
    CHANGES(renameat, CALL_PATH_AT),
    CHANGES(renameat2, CALL_PATH_AT),
    CHANGES(unlink, CALL_PATH),
    CHANGES(unlinkat, CALL_PATH_AT),
    CHANGES(mkdir, CALL_PATH),
    CHANGES(mkdirat, CALL_PATH_AT),
    CHANGES(rmdir, CALL_PATH),
    CHANGES(link, CALL_PATH),
    CHANGES(linkat, CALL_PATH_AT),
    CHANGES(symlink, 0),
    CHANGES(symlinkat, 0),
    CHANGES(mknod, CALL_PATH),
    CHANGES(mknodat, CALL_PATH_AT),
    SYSCALL(truncate, write_call, OP_FILE_CHANGE, CALL_POINTS | CALL_PATH),
    SYSCALL(ftruncate, write_call, OP_FILE_CHANGE, ON_DESCRIPTOR),
    SYSCALL(fallocate, write_call, OP_FILE_CHANGE, ON_DESCRIPTOR),
    SYSCALL(copy_file_range, write_call, OP_WRITE, ON_DESCRIPTOR),
    SYSCALL(pwrite64, write_call, OP_WRITE, ON_DESCRIPTOR),
    SYSCALL(pwritev, write_call, OP_WRITE, ON_DESCRIPTOR),
    SYSCALL(pread64, rewinding_call, OP_READ, ON_DESCRIPTOR | CALL_SHAREABLE),
    SYSCALL(preadv, rewinding_call, OP_READ, ON_DESCRIPTOR | CALL_SHAREABLE),
    SYSCALL(lseek, rewinding_call, OP_NONE, CALL_SHAREABLE),
    SYSCALL(fsync, NULL, OP_NONE, CALL_DESCRIPTOR),
    SYSCALL(fdatasync, NULL, OP_NONE, CALL_DESCRIPTOR),
    SHAREABLE(statfs),
    SHAREABLE(fstatfs),
    SHAREABLE(getdents64),
    SHAREABLE(getcwd),
    SHAREABLE(chdir),
    SHAREABLE(fadvise64),
};
