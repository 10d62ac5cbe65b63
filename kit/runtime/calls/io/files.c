/* File-system calls. Those that processes race on are preemption points. */
#include "fifo.h"
#include "file_times.h"
#include "kernel_files.h"
#include "outside.h"
#include "runtime/base/text.h"
#include "runtime/core/begin.h"
#include "runtime/core/choice.h"
#include "runtime/core/wait.h"
#include "terminal.h"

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
    if (descriptor.type == JOSTLE_TERMINAL)
        terminal_opened(descriptor.fd);
    if (descriptor.type == JOSTLE_TERMINAL && !terminal_is_own(descriptor.fd))
        outside_mark(&descriptor);
    else if (descriptor.type == JOSTLE_PIPE)
        fifo_opened(&descriptor, path);
    if (!run_has_begun())
        prelude_note_descriptor(descriptor.type == JOSTLE_FILE ? fd : INT_MAX);
}

static void list_file(long fd)
{
    const char *program = shared->processes[this_process].program;
    static char link[40], text[sizeof shared->processes->program + PATH_MAX];
    text_format(text, sizeof text, "%s", program);
    char *path = text + strlen(text);
    text_format(link, sizeof link, "/proc/thread-self/fd/%ld", fd);
    const long length = KERNEL(SYS_readlink, link, path, PATH_MAX - 1);
    path[length < 0 ? 0 : length] = '\0';
    if (path[0] == '/' && !text_after(path, shared->settings.tmpdir) &&
        !text_after(path, "/memfd:"))
        note_once(NOTE_FILE, 0, text);
}

static long open_at(struct call *call, long folder, const char *path, long flags)
{
    if (!path || is_wild(path))
        return call_make(call);
    const bool reads_only = syscall_only_reads(call->number, call->args);
    if (!reads_only || shows_process(path))
        run_begin(call->self);
    struct stat before = {0};
    const bool missing = run_has_begun() && KERNEL(SYS_newfstatat, folder, path, &before, 0) != 0;
    /* `> /dev/stderr` must not erase what a check has yet to see. */
    if (!reads_only && S_ISREG(before.st_mode) && !before.st_nlink &&
        before.st_ino == shared->settings.output_inode && !(flags & (O_EXCL | O_NOFOLLOW))) {
        shared->totals.reopened_output = true;
        return KERNEL(SYS_openat, folder, path, (flags & ~O_TRUNC) | O_APPEND, 0);
    }
    const bool creates = missing && (flags & O_CREAT);
    const long fd =
        S_ISFIFO(before.st_mode) ? fifo_open(call, path, flags, &before) : call_make(call);
    if (fd < 0)
        return fd;
    if (creates)
        file_path_used(PATH_CREATES, false, folder, path);
    else if ((flags & O_TMPFILE) == O_TMPFILE)
        file_made(fd);
    else if (flags & O_TRUNC)
        file_written_at(fd, "");
    else if (reads_only && !(flags & O_PATH))
        kernel_file_opened(path, (int)fd, flags);
    note_opened(path, fd);
    if (shared->settings.list_files && (flags & O_ACCMODE) != O_WRONLY && !(flags & O_PATH))
        list_file(fd);
    return fd;
}

static long folder_of(const struct call *call, const struct path_argument *path)
{
    return argument_value(call->args, path->folder, AT_FDCWD);
}

static const char *path_of(const struct call *call, const struct path_argument *path)
{
    const char *text = (const char *)argument_value(call->args, path->path, 0);
    return text ? text : "";
}

static long open_call(struct call *call)
{
    const struct path_argument *path = &path_call(call->number)->paths[0];
    return open_at(call, folder_of(call, path),
                   (const char *)argument_value(call->args, path->path, 0),
                   syscall_open_flags(call->number, call->args));
}

static bool is_taken(const struct call *call, const struct path_argument *path, struct stat *status)
{
    return KERNEL(SYS_newfstatat, folder_of(call, path), path_of(call, path), status,
                  AT_SYMLINK_NOFOLLOW) == 0;
}

/* The kernel refuses a name that is taken before it looks for room. */
static void describe_change(const struct call *call, struct jostle_event *event)
{
    for (size_t i = 0; i < MAX_PATH_ARGUMENTS; i++) {
        const struct path_argument *path = &path_call(call->number)->paths[i];
        if ((path->use == PATH_CREATES || path->use == PATH_ADDS) &&
            is_taken(call, path, &(struct stat){0}))
            event->shortage = NULL;
    }
}

/* For a call that changes files and cannot block: keeps their times. */
static long change_call(struct call *call)
{
    const struct syscall_row *row = call->row;
    /* A file that loses a name can be found only beforehand. */
    struct stat losers[MAX_PATH_ARGUMENTS] = {0};
    for (size_t i = 0; i < MAX_PATH_ARGUMENTS; i++) {
        const struct path_argument *path = &path_call(call->number)->paths[i];
        if (path->use == PATH_REMOVES || path->use == PATH_REPLACES)
            is_taken(call, path, &losers[i]);
    }
    const long result = call_make(call);
    if (result >= 0 && row->sink)
        file_written_at(argument_value(call->args, row->sink, 0), "");
    descriptor_charge_copy(call->self, result);
    for (size_t i = 0; result >= 0 && i < MAX_PATH_ARGUMENTS; i++) {
        const struct path_argument *path = &path_call(call->number)->paths[i];
        if (losers[i].st_ino)
            file_lost_name(losers[i].st_dev, losers[i].st_ino);
        file_path_used(path->use, path_call_follows(call->number, path, call->args),
                       folder_of(call, path), path_of(call, path));
    }
    return result;
}

static long read_at_call(struct call *call)
{
    const struct descriptor file = descriptor_inspect(call->args[0]);
    if (call->args[3] == 0)
        kernel_file_refresh(&file);
    const long result = call_make(call);
    if (result > 0)
        file_read(&file);
    descriptor_charge_copy(call->self, result);
    return result;
}

static long readlink_call(struct call *call)
{
    const char *path =
        (const char *)argument_value(call->args, path_call(call->number)->paths[0].path, 0);
    if (path && !is_wild(path) && shows_process(path))
        run_begin(call->self);
    return call_make(call);
}

/* Newer than some systems' headers. */
#ifndef SYS_fchmodat2
#define SYS_fchmodat2 452
#endif
#ifndef SYS_setxattrat
#define SYS_setxattrat 463
#define SYS_removexattrat 466
#endif

#define OPENS (CALL_POINTS | CALL_WAITS | CALL_MAKES_DESCRIPTOR)
#define LOOKS(name) SYSCALL(name, NULL, OP_FILE_LOOK, CALL_SHAREABLE | CALL_POINTS, UNDO(IN_COPY))
#define CHANGES(name, ...)                                                               \
    SYSCALL(name, change_call, OP_FILE_CHANGE, CALL_POINTS, .describe = describe_change, \
            UNDO(IN_COPY), ##__VA_ARGS__)
#define SETS(name) SYSCALL(name, change_call, OP_FILE_CHANGE, 0, UNDO(IN_COPY))
#define ON_STORAGE (CALL_POINTS | CALL_NEEDS_STORAGE)

SYSCALLS(file_calls) = {
    SYSCALL(open, open_call, OP_FILE_CHANGE, CALL_SHAREABLE | OPENS, FAILS("open", EMFILE),
            UNDO(IN_COPY)),
    SYSCALL(openat, open_call, OP_FILE_CHANGE, CALL_SHAREABLE | OPENS, FAILS("open", EMFILE),
            UNDO(IN_COPY)),
    SYSCALL(openat2, open_call, OP_FILE_CHANGE, CALL_WAITS | CALL_MAKES_DESCRIPTOR,
            FAILS("open", EMFILE), UNDO(IN_COPY)),
    SYSCALL(creat, open_call, OP_FILE_CHANGE, OPENS, FAILS("open", EMFILE), UNDO(IN_COPY)),
    SYSCALL(readlink, readlink_call, OP_FILE_LOOK, CALL_SHAREABLE, UNDO(IN_COPY)),
    SYSCALL(readlinkat, readlink_call, OP_FILE_LOOK, CALL_SHAREABLE, UNDO(IN_COPY)),
    LOOKS(access),
    LOOKS(faccessat),
    LOOKS(faccessat2),

    CHANGES(rename, FAILS("rename", ENOSPC)),
    CHANGES(renameat, FAILS("rename", ENOSPC)),
    CHANGES(renameat2, FAILS("rename", ENOSPC)),
    CHANGES(unlink),
    CHANGES(unlinkat),
    CHANGES(mkdir, FAILS("mkdir", ENOSPC)),
    CHANGES(mkdirat, FAILS("mkdir", ENOSPC)),
    CHANGES(rmdir),
    CHANGES(link, FAILS("link", ENOSPC)),
    CHANGES(linkat, FAILS("link", ENOSPC)),
    CHANGES(symlink, FAILS("link", ENOSPC)),
    CHANGES(symlinkat, FAILS("link", ENOSPC)),
    CHANGES(mknod),
    CHANGES(mknodat),
    CHANGES(truncate, FAILS("truncate", EIO)),

    SETS(chmod),
    SETS(fchmod),
    SETS(fchmodat),
    SETS(fchmodat2),
    SETS(chown),
    SETS(lchown),
    SETS(fchown),
    SETS(fchownat),
    SETS(setxattr),
    SETS(lsetxattr),
    SETS(fsetxattr),
    SETS(setxattrat),
    SETS(removexattr),
    SETS(lremovexattr),
    SETS(fremovexattr),
    SETS(removexattrat),

    SYSCALL(ftruncate, change_call, OP_FILE_CHANGE, ON_STORAGE, WRITES(0), FAILS("truncate", EIO),
            UNDO(IN_COPY)),
    SYSCALL(fallocate, change_call, OP_FILE_CHANGE, CALL_POINTS, WRITES(0), UNDO(IN_COPY)),
    SYSCALL(copy_file_range, change_call, OP_WRITE, CALL_POINTS, READS(0), .sink = ARG(2),
            UNDO(IN_COPY)),
    SYSCALL(pwrite64, change_call, OP_WRITE, ON_STORAGE, WRITES(0), FAILS("write", ENOSPC),
            UNDO(IN_COPY)),
    SYSCALL(pwritev, change_call, OP_WRITE, ON_STORAGE, WRITES(0), FAILS("write", ENOSPC),
            UNDO(IN_COPY)),
    SYSCALL(pread64, read_at_call, OP_READ, ON_STORAGE | CALL_SHAREABLE, READS(0),
            FAILS("read", EIO), UNDO(IN_COPY)),
    SYSCALL(preadv, read_at_call, OP_READ, ON_STORAGE | CALL_SHAREABLE, READS(0),
            FAILS("read", EIO), UNDO(IN_COPY)),
    SHAREABLE(lseek, UNDO(IN_COPY)),
    SYSCALL(fsync, NULL, OP_NONE, CALL_NEEDS_STORAGE, ON(0), FAILS("fsync", EIO), UNDO(IN_COPY)),
    SYSCALL(fdatasync, NULL, OP_NONE, CALL_NEEDS_STORAGE, ON(0), FAILS("fsync", EIO),
            UNDO(IN_COPY)),
    SHAREABLE(statfs, UNDO(NOTHING)),
    SHAREABLE(fstatfs, UNDO(NOTHING)),
    SHAREABLE(getdents64, UNDO(IN_COPY)),
    SHAREABLE(getcwd, UNDO(NOTHING)),
    SHAREABLE(chdir, UNDO(SETTINGS)),
    SHAREABLE(fadvise64, UNDO(IN_COPY)),
};
