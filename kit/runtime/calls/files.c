/* File-system calls. Those that processes race on are preemption points. */
#include "../text.h"
#include "../wait.h"
#include "../warm.h"
#include "descriptor.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

/* What the target should read from one of the kernel's files, or false if it is not such a one. */
static bool invent_contents(const char *path, char *text, size_t size)
{
    const char *name = text_after(path, "/sys/devices/system/cpu/");
    if (!name || (strcmp(name, "online") != 0 && strcmp(name, "possible") != 0 &&
                  strcmp(name, "present") != 0))
        return false;
    const uint32_t cpus = shared->settings.cpus;
    text_format(text, size, cpus > 1 ? "0-%u\n" : "%u\n", cpus - 1);
    return true;
}

static long open_text(const char *text, long flags)
{
    const long fd = KERNEL(SYS_memfd_create, "jostle", flags & O_CLOEXEC ? MFD_CLOEXEC : 0);
    KERNEL(SYS_pwrite64, fd, text, strlen(text), 0);
    return fd;
}

static bool shows_process(const char *path)
{
    return text_after(path, "/proc/") && strcmp(path, "/proc/self/exe") != 0;
}

static void note_opened(const char *path, long fd)
{
    const struct descriptor descriptor = descriptor_inspect(fd);
    if (descriptor.type == JOSTLE_TERMINAL ||
        (descriptor.type == JOSTLE_PIPE && path[0] == '/' &&
         !text_after(path, shared->settings.tmpdir) && !text_after(path, "/dev/") &&
         !text_after(path, "/proc/")))
        descriptor_mark_outside(descriptor.inode);
    if (!world->begun)
        warm_note_descriptor(descriptor.type == JOSTLE_FILE ? fd : INT_MAX);
}

/* Opening a FIFO may block; that is left to the keeper. */
static long open_call(struct call *call)
{
    const bool at = call->number == SYS_openat;
    const char *path = (const char *)call->args[at];
    const long flags = call->args[at + 1];
    if (!path)
        return call_make(call);
    if ((flags & (O_ACCMODE | O_CREAT | O_TRUNC)) != O_RDONLY || shows_process(path))
        run_begin(call->self);
    char text[32];
    const long fd =
        invent_contents(path, text, sizeof text) ? open_text(text, flags) : call_make(call);
    if (fd >= 0)
        note_opened(path, fd);
    return fd;
}

static long readlink_call(struct call *call)
{
    const char *path = (const char *)call->args[call->number == SYS_readlinkat];
    if (path && shows_process(path))
        run_begin(call->self);
    return call_make(call);
}

#define LOOKS(name, path) SYSCALL(name, NULL, OP_FILE_LOOK, CALL_SHAREABLE | CALL_POINTS | (path))
#define CHANGES(name, path) SYSCALL(name, NULL, OP_FILE_CHANGE, CALL_POINTS | (path))

SYSCALLS(file_calls) = {
    SYSCALL(open, open_call, OP_FILE_CHANGE, CALL_SHAREABLE | CALL_POINTS | CALL_PATH),
    SYSCALL(openat, open_call, OP_FILE_CHANGE, CALL_SHAREABLE | CALL_POINTS | CALL_PATH_AT),
    SYSCALL(readlink, readlink_call, OP_FILE_LOOK, CALL_SHAREABLE | CALL_PATH),
    SYSCALL(readlinkat, readlink_call, OP_FILE_LOOK, CALL_SHAREABLE | CALL_PATH_AT),
    LOOKS(stat, CALL_PATH),
    LOOKS(lstat, CALL_PATH),
    LOOKS(newfstatat, CALL_PATH_AT),
    LOOKS(statx, CALL_PATH_AT),
    LOOKS(access, CALL_PATH),
    LOOKS(faccessat, CALL_PATH_AT),
    LOOKS(faccessat2, CALL_PATH_AT),
    CHANGES(creat, CALL_PATH),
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
    CHANGES(truncate, CALL_PATH),
    CHANGES(ftruncate, CALL_DESCRIPTOR),
    SYSCALL(fsync, NULL, OP_NONE, CALL_DESCRIPTOR),
    SYSCALL(fdatasync, NULL, OP_NONE, CALL_DESCRIPTOR),
    SHAREABLE(fstat),
    SHAREABLE(statfs),
    SHAREABLE(fstatfs),
    SHAREABLE(lseek),
    SHAREABLE(getdents64),
    SHAREABLE(getcwd),
    SHAREABLE(chdir),
    SHAREABLE(fadvise64),
};
