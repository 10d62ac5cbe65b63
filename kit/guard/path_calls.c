#include "path_calls.h"

#include <fcntl.h>
#include <linux/fscrypt.h>
#include <stddef.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/syscall.h>

/* Those that older headers lack. */
enum {
    CALL_FCHMODAT2 = 452,
    CALL_SETXATTRAT = 463,
    CALL_GETXATTRAT = 464,
    CALL_LISTXATTRAT = 465,
    CALL_REMOVEXATTRAT = 466,
    CALL_FILE_GETATTR = 468,
    CALL_FILE_SETATTR = 469
};

/* The numbers are indexes of arguments. */
/* clang-format off */
#define PATH(use, path) {PATH_##use, 0, ARG(path), false}
#define LINK(use, path) {PATH_##use, 0, ARG(path), true}
#define PATH_AT(use, folder) {PATH_##use, ARG(folder), ARG((folder) + 1), false}
#define LINK_AT(use, folder) {PATH_##use, ARG(folder), ARG((folder) + 1), true}
#define FILE_OF(use, fd) {PATH_##use, ARG(fd), 0, false}
#define ESCAPES {{{PATH_ESCAPES, 0, 0, false}}}
/* clang-format on */
#define FLAGS(index) .flags = ARG(index)
#define DATA(kind, index) .data_kind = DATA_##kind, .data = ARG(index)

static const struct path_call calls[KNOWN_CALLS] = {
    [SYS_stat] = {{PATH(LOOKS, 0)}, DATA(STAT, 1)},
    [SYS_lstat] = {{LINK(LOOKS, 0)}, DATA(STAT, 1)},
    [SYS_fstat] = {{FILE_OF(LOOKS, 0)}, DATA(STAT, 1)},
    [SYS_newfstatat] = {{PATH_AT(LOOKS, 0)}, FLAGS(3), DATA(STAT, 2)},
    [SYS_statx] = {{PATH_AT(LOOKS, 0)}, FLAGS(2), DATA(STATX, 4)},
    [SYS_statfs] = {{PATH(LOOKS, 0)}, DATA(STATFS, 1)},
    [SYS_access] = {{PATH(LOOKS, 0)}},
    [SYS_faccessat] = {{PATH_AT(LOOKS, 0)}},
    [SYS_faccessat2] = {{PATH_AT(LOOKS, 0)}, FLAGS(3)},
    [SYS_readlink] = {{LINK(LOOKS, 0)}, DATA(LINK_TEXT, 1)},
    [SYS_readlinkat] = {{LINK_AT(LOOKS, 0)}, DATA(LINK_TEXT, 2)},
    [SYS_getxattr] = {{PATH(LOOKS, 0)}, DATA(OTHER, 2)},
    [SYS_lgetxattr] = {{LINK(LOOKS, 0)}, DATA(OTHER, 2)},
    [CALL_GETXATTRAT] = {{PATH_AT(LOOKS, 0)}, FLAGS(2), DATA(OTHER, 4)},
    [SYS_listxattr] = {{PATH(LOOKS, 0)}, DATA(OTHER, 1)},
    [SYS_llistxattr] = {{LINK(LOOKS, 0)}, DATA(OTHER, 1)},
    [CALL_LISTXATTRAT] = {{PATH_AT(LOOKS, 0)}, FLAGS(2), DATA(OTHER, 3)},
    [CALL_FILE_GETATTR] = {{PATH_AT(LOOKS, 0)}, FLAGS(4), DATA(OTHER, 2)},
    [SYS_name_to_handle_at] = {{LINK_AT(LOOKS, 0)}, FLAGS(4), DATA(OTHER, 2)},
    [SYS_getdents] = {{FILE_OF(LISTS, 0)}, DATA(OTHER, 1)},
    [SYS_getdents64] = {{FILE_OF(LISTS, 0)}, DATA(ENTRIES, 1)},
    [SYS_execve] = {{PATH(RUNS, 0)}, DATA(OTHER, 1)},
    [SYS_execveat] = {{PATH_AT(RUNS, 0)}, FLAGS(4), DATA(OTHER, 2)},
    [SYS_chdir] = {{PATH(ENTERS, 0)}},
    [SYS_inotify_add_watch] = {{PATH(ENTERS, 1)}},

    [SYS_open] = {{PATH(OPENS, 0)}, FLAGS(1)},
    [SYS_openat] = {{PATH_AT(OPENS, 0)}, FLAGS(2)},
    [SYS_openat2] = {{PATH_AT(OPENS, 0)}, DATA(OTHER, 2)},
    [SYS_creat] = {{PATH(OPENS, 0)}},
    [SYS_truncate] = {{PATH(WRITES, 0)}},
    /* Parallel runs would shut each other out. Other exclusive locks need a file open to write. */
    [SYS_flock] = {{FILE_OF(LOCKS, 0)}, FLAGS(1)},

    [SYS_chmod] = {{PATH(SETS_STATUS, 0)}},
    [SYS_fchmod] = {{FILE_OF(SETS_STATUS, 0)}},
    [SYS_fchmodat] = {{PATH_AT(SETS_STATUS, 0)}},
    [CALL_FCHMODAT2] = {{PATH_AT(SETS_STATUS, 0)}, FLAGS(3)},
    [SYS_chown] = {{PATH(SETS_STATUS, 0)}},
    [SYS_lchown] = {{LINK(SETS_STATUS, 0)}},
    [SYS_fchown] = {{FILE_OF(SETS_STATUS, 0)}},
    [SYS_fchownat] = {{PATH_AT(SETS_STATUS, 0)}, FLAGS(4)},
    [SYS_utime] = {{PATH(SETS_STATUS, 0)}, DATA(OTHER, 1)},
    [SYS_utimes] = {{PATH(SETS_STATUS, 0)}, DATA(TIMES, 1)},
    [SYS_futimesat] = {{PATH_AT(SETS_STATUS, 0)}, DATA(TIMES, 2)},
    [SYS_utimensat] = {{PATH_AT(SETS_STATUS, 0)}, FLAGS(3), DATA(TIMES, 2)},
    [SYS_setxattr] = {{PATH(SETS_STATUS, 0)}, DATA(OTHER, 2)},
    [SYS_lsetxattr] = {{LINK(SETS_STATUS, 0)}, DATA(OTHER, 2)},
    [SYS_fsetxattr] = {{FILE_OF(SETS_STATUS, 0)}, DATA(OTHER, 2)},
    [CALL_SETXATTRAT] = {{PATH_AT(SETS_STATUS, 0)}, FLAGS(2), DATA(OTHER, 4)},
    [SYS_removexattr] = {{PATH(SETS_STATUS, 0)}, DATA(TEXT, 1)},
    [SYS_lremovexattr] = {{LINK(SETS_STATUS, 0)}, DATA(TEXT, 1)},
    [SYS_fremovexattr] = {{FILE_OF(SETS_STATUS, 0)}, DATA(TEXT, 1)},
    [CALL_REMOVEXATTRAT] = {{PATH_AT(SETS_STATUS, 0)}, FLAGS(2), DATA(TEXT, 3)},
    [CALL_FILE_SETATTR] = {{PATH_AT(SETS_STATUS, 0)}, FLAGS(4), DATA(OTHER, 2)},
    [SYS_ioctl] = {{FILE_OF(SETS_STATUS, 0)}, DATA(OTHER, 2)},

    [SYS_unlink] = {{LINK(REMOVES, 0)}},
    [SYS_unlinkat] = {{LINK_AT(REMOVES, 0)}},
    [SYS_rmdir] = {{LINK(REMOVES, 0)}},
    [SYS_mkdir] = {{LINK(CREATES, 0)}},
    [SYS_mkdirat] = {{LINK_AT(CREATES, 0)}},
    [SYS_mknod] = {{LINK(CREATES, 0)}},
    [SYS_mknodat] = {{LINK_AT(CREATES, 0)}},
    [SYS_symlink] = {{LINK(CREATES, 1)}, DATA(TEXT, 0)},
    [SYS_symlinkat] = {{LINK_AT(CREATES, 1)}, DATA(TEXT, 0)},
    [SYS_link] = {{LINK(GETS_NAME, 0), LINK(ADDS, 1)}},
    [SYS_linkat] = {{LINK_AT(GETS_NAME, 0), LINK_AT(ADDS, 2)}, FLAGS(4)},
    [SYS_rename] = {{LINK(REMOVES, 0), LINK(REPLACES, 1)}},
    [SYS_renameat] = {{LINK_AT(REMOVES, 0), LINK_AT(REPLACES, 2)}},
    [SYS_renameat2] = {{LINK_AT(REMOVES, 0), LINK_AT(REPLACES, 2)}},

    [SYS_io_uring_setup] = ESCAPES,
    [SYS_open_by_handle_at] = ESCAPES,
    [SYS_chroot] = ESCAPES,
    [SYS_pivot_root] = ESCAPES,
    [SYS_mount] = ESCAPES,
    [SYS_umount2] = ESCAPES,
    [SYS_move_mount] = ESCAPES,
    [SYS_mount_setattr] = ESCAPES,
    [SYS_fsconfig] = ESCAPES,
    [SYS_swapon] = ESCAPES,
    [SYS_acct] = ESCAPES,
};

const struct path_call *path_call(long number)
{
    static const struct path_call none;
    return number >= 0 && number < KNOWN_CALLS ? &calls[number] : &none;
}

long path_call_open_flags(long number, const long args[6])
{
    if (number == SYS_openat2)
        return args[2] ? *(const long *)args[2] : O_RDONLY;
    return argument_value(args, path_call(number)->flags, O_CREAT | O_WRONLY | O_TRUNC);
}

bool open_only_reads(long flags)
{
    return (flags & O_PATH) || (flags & (O_ACCMODE | O_CREAT | O_TRUNC)) == O_RDONLY;
}

/* Each file system has requests of its own. One that hands data in and takes none out sets
 * something; that of fscrypt is numbered the wrong way round. */
static bool ioctl_sets(uint32_t request)
{
    return _IOC_DIR(request) == _IOC_WRITE || request == FS_IOC_SET_ENCRYPTION_POLICY;
}

bool path_call_may_change(long number, const long args[6])
{
    const enum path_use use = path_call(number)->paths[0].use;
    if (use == PATH_OPENS)
        return !open_only_reads(path_call_open_flags(number, args));
    if (use == PATH_LOCKS)
        return args[1] & LOCK_EX;
    return use > PATH_OPENS && (number != SYS_ioctl || ioctl_sets((uint32_t)args[1]));
}

bool path_call_follows(long number, const struct path_argument *path, const long args[6])
{
    if (path->use == PATH_OPENS) {
        const long flags = path_call_open_flags(number, args);
        return !(flags & O_NOFOLLOW) && (flags & (O_CREAT | O_EXCL)) != (O_CREAT | O_EXCL);
    }
    if (number == SYS_inotify_add_watch)
        return !(args[2] & IN_DONT_FOLLOW);
    const long flags = path->use == PATH_ADDS ? 0 : argument_value(args, calls[number].flags, 0);
    return path->stops_at_link ? flags & AT_SYMLINK_FOLLOW : !(flags & AT_SYMLINK_NOFOLLOW);
}
