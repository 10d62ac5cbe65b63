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
#define ESCAPES {.paths = {{PATH_ESCAPES, 0, 0, false}}}
/* clang-format on */
#define FLAGS(index) .flags = ARG(index)
#define DATA(kind, index) .data_kind = DATA_##kind, .data = ARG(index)

static const struct path_call calls[KNOWN_CALLS] = {
    [SYS_stat] = {.paths = {PATH(LOOKS, 0)}, DATA(STAT, 1)},
    [SYS_lstat] = {.paths = {LINK(LOOKS, 0)}, DATA(STAT, 1)},
    [SYS_fstat] = {.paths = {FILE_OF(LOOKS, 0)}, DATA(STAT, 1)},
    [SYS_newfstatat] = {.paths = {PATH_AT(LOOKS, 0)}, FLAGS(3), DATA(STAT, 2)},
    [SYS_statx] = {.paths = {PATH_AT(LOOKS, 0)}, FLAGS(2), DATA(STATX, 4)},
    [SYS_statfs] = {.paths = {PATH(LOOKS, 0)}, DATA(STATFS, 1)},
    [SYS_access] = {.paths = {PATH(LOOKS, 0)}},
    [SYS_faccessat] = {.paths = {PATH_AT(LOOKS, 0)}},
    [SYS_faccessat2] = {.paths = {PATH_AT(LOOKS, 0)}, FLAGS(3)},
    [SYS_readlink] = {.paths = {LINK(LOOKS, 0)}, DATA(LINK_TEXT, 1)},
    [SYS_readlinkat] = {.paths = {LINK_AT(LOOKS, 0)}, DATA(LINK_TEXT, 2)},
    [SYS_getxattr] = {.paths = {PATH(LOOKS, 0)}, DATA(OTHER, 2)},
    [SYS_lgetxattr] = {.paths = {LINK(LOOKS, 0)}, DATA(OTHER, 2)},
    [CALL_GETXATTRAT] = {.paths = {PATH_AT(LOOKS, 0)}, FLAGS(2), DATA(OTHER, 4)},
    [SYS_listxattr] = {.paths = {PATH(LOOKS, 0)}, DATA(OTHER, 1)},
    [SYS_llistxattr] = {.paths = {LINK(LOOKS, 0)}, DATA(OTHER, 1)},
    [CALL_LISTXATTRAT] = {.paths = {PATH_AT(LOOKS, 0)}, FLAGS(2), DATA(OTHER, 3)},
    [CALL_FILE_GETATTR] = {.paths = {PATH_AT(LOOKS, 0)}, FLAGS(4), DATA(OTHER, 2)},
    [SYS_name_to_handle_at] = {.paths = {LINK_AT(LOOKS, 0)}, FLAGS(4), DATA(OTHER, 2)},
    [SYS_getdents] = {.paths = {FILE_OF(LISTS, 0)}, DATA(OTHER, 1)},
    [SYS_getdents64] = {.paths = {FILE_OF(LISTS, 0)}, DATA(ENTRIES, 1)},
    [SYS_execve] = {.paths = {PATH(RUNS, 0)}, DATA(OTHER, 1)},
    [SYS_execveat] = {.paths = {PATH_AT(RUNS, 0)}, FLAGS(4), DATA(OTHER, 2)},
    [SYS_chdir] = {.paths = {PATH(ENTERS, 0)}},
    [SYS_inotify_add_watch] = {.paths = {PATH(ENTERS, 1)}},

    [SYS_open] = {.paths = {PATH(OPENS, 0)}, FLAGS(1)},
    [SYS_openat] = {.paths = {PATH_AT(OPENS, 0)}, FLAGS(2)},
    [SYS_openat2] = {.paths = {PATH_AT(OPENS, 0)}, DATA(OTHER, 2)},
    [SYS_creat] = {.paths = {PATH(OPENS, 0)}},
    [SYS_truncate] = {.paths = {PATH(WRITES, 0)}},
    /* Parallel runs would shut each other out. Other exclusive locks need a file open to write. */
    [SYS_flock] = {.paths = {FILE_OF(LOCKS, 0)}, FLAGS(1)},

    [SYS_chmod] = {.paths = {PATH(SETS_STATUS, 0)}},
    [SYS_fchmod] = {.paths = {FILE_OF(SETS_STATUS, 0)}},
    [SYS_fchmodat] = {.paths = {PATH_AT(SETS_STATUS, 0)}},
    [CALL_FCHMODAT2] = {.paths = {PATH_AT(SETS_STATUS, 0)}, FLAGS(3)},
    [SYS_chown] = {.paths = {PATH(SETS_STATUS, 0)}},
    [SYS_lchown] = {.paths = {LINK(SETS_STATUS, 0)}},
    [SYS_fchown] = {.paths = {FILE_OF(SETS_STATUS, 0)}},
    [SYS_fchownat] = {.paths = {PATH_AT(SETS_STATUS, 0)}, FLAGS(4)},
    [SYS_utime] = {.paths = {PATH(SETS_STATUS, 0)}, DATA(OTHER, 1)},
    [SYS_utimes] = {.paths = {PATH(SETS_STATUS, 0)}, DATA(TIMES, 1)},
    [SYS_futimesat] = {.paths = {PATH_AT(SETS_STATUS, 0)}, DATA(TIMES, 2)},
    [SYS_utimensat] = {.paths = {PATH_AT(SETS_STATUS, 0)}, FLAGS(3), DATA(TIMES, 2)},
    [SYS_setxattr] = {.paths = {PATH(SETS_STATUS, 0)}, DATA(OTHER, 2)},
    [SYS_lsetxattr] = {.paths = {LINK(SETS_STATUS, 0)}, DATA(OTHER, 2)},
    [SYS_fsetxattr] = {.paths = {FILE_OF(SETS_STATUS, 0)}, DATA(OTHER, 2)},
    [CALL_SETXATTRAT] = {.paths = {PATH_AT(SETS_STATUS, 0)}, FLAGS(2), DATA(OTHER, 4)},
    [SYS_removexattr] = {.paths = {PATH(SETS_STATUS, 0)}, DATA(TEXT, 1)},
    [SYS_lremovexattr] = {.paths = {LINK(SETS_STATUS, 0)}, DATA(TEXT, 1)},
    [SYS_fremovexattr] = {.paths = {FILE_OF(SETS_STATUS, 0)}, DATA(TEXT, 1)},
    [CALL_REMOVEXATTRAT] = {.paths = {PATH_AT(SETS_STATUS, 0)}, FLAGS(2), DATA(TEXT, 3)},
    [CALL_FILE_SETATTR] = {.paths = {PATH_AT(SETS_STATUS, 0)}, FLAGS(4), DATA(OTHER, 2)},
    [SYS_ioctl] = {.paths = {FILE_OF(SETS_STATUS, 0)}, DATA(OTHER, 2)},

    [SYS_unlink] = {.paths = {LINK(REMOVES, 0)}},
    [SYS_unlinkat] = {.paths = {LINK_AT(REMOVES, 0)}},
    [SYS_rmdir] = {.paths = {LINK(REMOVES, 0)}},
    [SYS_mkdir] = {.paths = {LINK(CREATES, 0)}},
    [SYS_mkdirat] = {.paths = {LINK_AT(CREATES, 0)}},
    [SYS_mknod] = {.paths = {LINK(CREATES, 0)}},
    [SYS_mknodat] = {.paths = {LINK_AT(CREATES, 0)}},
    [SYS_symlink] = {.paths = {LINK(CREATES, 1)}, DATA(TEXT, 0)},
    [SYS_symlinkat] = {.paths = {LINK_AT(CREATES, 1)}, DATA(TEXT, 0)},
    [SYS_link] = {.paths = {LINK(GETS_NAME, 0), LINK(ADDS, 1)}},
    [SYS_linkat] = {.paths = {LINK_AT(GETS_NAME, 0), LINK_AT(ADDS, 2)}, FLAGS(4)},
    [SYS_rename] = {.paths = {LINK(REMOVES, 0), LINK(REPLACES, 1)}},
    [SYS_renameat] = {.paths = {LINK_AT(REMOVES, 0), LINK_AT(REPLACES, 2)}},
    [SYS_renameat2] = {.paths = {LINK_AT(REMOVES, 0), LINK_AT(REPLACES, 2)}},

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
