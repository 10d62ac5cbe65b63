/* A run's files are the real ones, a view, or copies (judge_copies.c). */
#include "judge_files.h"

#include "known_files.h"
#include "paths.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/openat2.h>
#include <unistd.h>

static void find_by_descriptor(struct judge *judge, long fd, struct destination *found)
{
    const struct isolation_state *state = &judge->memory->isolation;
    found->ending = "";
    found->error = (int)-KERNEL(SYS_newfstatat, fd, "", &found->status, AT_EMPTY_PATH);
    found->exists = !found->error;
    /* If /proc is missing, the file is taken for a real one. */
    if (path_of_descriptor(fd, found->actual) < 0)
        path_set(found->actual, "/");
    found->is_unnamed = found->actual[0] != '/' || found->status.st_nlink == 0;
    found->is_own = path_within(found->actual, state->folder);
    path_set(found->path, found->actual);
}

void use_find(struct judge *judge, struct use *use)
{
    if (use->path)
        walk(&judge->walker, use->folder, use->path, use->follows, use->found);
    else
        find_by_descriptor(judge, use->folder, use->found);
}

bool use_is_of_kernel(const struct use *use)
{
    static const char *const folders[] = {"/proc", "/sys", "/dev/pts", "/dev/mqueue"};
    const struct destination *found = use->found;
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++)
        if (path_within(found->path, folders[i]))
            return true;
    const bool is_device = found->exists && S_ISCHR(found->status.st_mode);
    return found->is_unnamed || (is_device && !found->is_own && path_within(found->path, "/dev") &&
                                 (use->kind == PATH_OPENS || !use->path));
}

/* These hold for the whole machine, and no run can have its own. */
static bool changes_setting(struct judge *judge, const struct use *use)
{
    static const char *const settings[] = {"/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/sys"};
    const struct destination *found = use->found;
    bool is_setting = false;
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
        is_setting |= path_within(found->path, settings[i]) != NULL;
    if (!is_setting || !use->path || !use_changes(use) ||
        (use->kind == PATH_OPENS && !found->exists))
        return false;
    path_set(judge->scratch, found->path);
    if (use->kind >= PATH_CREATES)
        judge->scratch[path_name_offset(found->path)] = '\0';
    return KERNEL(SYS_access, judge->scratch, W_OK) == 0; /* otherwise the kernel refuses it */
}

enum ruling use_judge_kernel(struct judge *judge, const struct use *use)
{
    const struct destination *found = use->found;
    if (changes_setting(judge, use))
        return judge_stop(judge->memory, NEED_SETTING, found->path, 0);
    /* A program that writes its output to /dev/null may go on to set that file's mode. */
    judge->answer = 0;
    return use->kind == PATH_SETS_STATUS && !use->is_ioctl && !found->is_unnamed &&
                   path_name_offset(found->path) == sizeof "/dev" &&
                   path_within(found->path, "/dev") && KERNEL(SYS_geteuid) == 0
               ? RULING_ANSWER
               : RULING_MAKE;
}

bool use_changes(const struct use *use)
{
    const struct destination *found = use->found;
    const mode_t mode = found->status.st_mode;
    const long flags = use->open_flags;
    if (!use->may_change || found->error)
        return false;
    if (use->kind >= PATH_CREATES && strcmp(found->ending, "/.") == 0)
        return false;
    if (use->kind == PATH_CREATES || use->kind == PATH_ADDS)
        return !found->exists;
    if (use->kind != PATH_OPENS)
        return use->kind == PATH_REPLACES ||
               (found->exists && (!use->is_ioctl || S_ISREG(mode) || S_ISDIR(mode)));
    if (!found->exists)
        return flags & O_CREAT;
    if (S_ISDIR(mode))
        return (flags & O_TMPFILE) == O_TMPFILE;
    return S_ISREG(mode) && (flags & (O_ACCMODE | O_TRUNC)) != O_RDONLY &&
           (flags & (O_CREAT | O_EXCL)) != (O_CREAT | O_EXCL);
}

enum ruling use_judge_special(struct judge *judge, const struct use *use)
{
    const struct destination *found = use->found;
    const mode_t mode = found->status.st_mode;
    if (use->kind != PATH_OPENS || !use->may_change || !found->exists || found->is_own)
        return RULING_MAKE;
    if (S_ISBLK(mode))
        return judge_stop(judge->memory, NEED_REAL_FILE, found->path, ENODEV);
    if ((S_ISFIFO(mode) || S_ISCHR(mode)) &&
        !known_file(judge->memory, FILE_IS_ALLOWED, &found->status))
        return judge_stop(judge->memory, NEED_FIFO, found->actual, 0);
    return RULING_MAKE;
}

static enum ruling judge_in_real_files(struct judge *judge, struct use *use)
{
    if (!use->may_change)
        return RULING_MAKE;
    use_find(judge, use);
    const struct destination *found = use->found;
    /* Such a path may be one that only the kernel can follow, from a folder that is very deep. */
    if (found->error == ENAMETOOLONG || found->error == EACCES)
        return judge_stop(judge->memory, NEED_FILES, "/", 0);
    if (found->is_own)
        return RULING_MAKE;
    if (use_is_of_kernel(use))
        return use_judge_kernel(judge, use);
    return use_changes(use) ? judge_stop(judge->memory, NEED_FILES, found->path, 0)
                            : use_judge_special(judge, use);
}

/* An overlay copies a file when it is first changed. That parts it from its other names and from
 * earlier mappings, and a new name may show another inode number. And a FIFO that is seen through
 * one is another FIFO. */
static enum ruling judge_in_view(struct judge *judge, struct use *use)
{
    if (use->may_change && use->path) {
        use_find(judge, use);
        if (changes_setting(judge, use))
            return judge_stop(judge->memory, NEED_SETTING, use->found->path, 0);
    }
    const bool changes_file = use->may_change && use->kind < PATH_CREATES;
    struct stat status = {0};
    if ((!changes_file && use->kind != PATH_OPENS) ||
        KERNEL(SYS_newfstatat, use->folder, use->path ? use->path : "", &status,
               AT_EMPTY_PATH | (use->follows ? 0 : AT_SYMLINK_NOFOLLOW)) != 0)
        return RULING_MAKE;
    if (S_ISBLK(status.st_mode) && changes_file && use->kind == PATH_OPENS)
        return judge_stop(judge->memory, NEED_REAL_FILE, use->path, ENODEV);
    if (!judge_predates_view(judge->memory, &status))
        return RULING_MAKE;
    const bool is_parted = changes_file && use->kind != PATH_LOCKS && S_ISREG(status.st_mode) &&
                           (status.st_nlink > 1 || use->kind == PATH_GETS_NAME ||
                            known_file(judge->memory, FILE_IS_IN_USE, &status));
    const bool is_fifo = use->kind == PATH_OPENS && S_ISFIFO(status.st_mode) && use->path &&
                         !path_within(use->path, "/dev/fd") && !path_within(use->path, "/proc") &&
                         strncmp(use->path, "/dev/std", strlen("/dev/std")) != 0;
    return is_parted || is_fifo ? judge_stop(judge->memory, NEED_COPIES, "", 0) : RULING_MAKE;
}

enum ruling judge_view_result(struct shared *memory, long number, const long args[6], long result)
{
    const enum path_use kind = path_call(number)->paths[0].use;
    /* A user namespace knows no other user, to copy a file of or to give one to. */
    const bool is_of_view = result == -EXDEV || result == -EROFS || result == -EOVERFLOW ||
                            (result == -EINVAL && kind == PATH_SETS_STATUS);
    return is_of_view && kind != PATH_ESCAPES && number != SYS_ioctl && number != SYS_openat2 &&
                   (kind == PATH_LOOKS || path_call_may_change(number, args))
               ? judge_stop(memory, NEED_COPIES, "", 0)
               : RULING_MAKE;
}

void judge_note_mapping(struct shared *memory, long fd)
{
    struct stat status = {0};
    if (KERNEL(SYS_fstat, fd, &status) == 0 && judge_predates_view(memory, &status))
        known_file_add(memory, FILE_IS_IN_USE, &status);
}

static uint64_t mount_of_folder(struct judge *judge, const struct use *use)
{
    struct statx status = {0};
    path_set(judge->scratch, use->path);
    judge->scratch[path_name_offset(use->path)] = '\0';
    KERNEL(SYS_statx, use->folder, judge->scratch, AT_EMPTY_PATH, STATX_MNT_ID, &status);
    return status.stx_mnt_id;
}

/* For a rename or a link. The keeper, unlike the runtime, does not get to see the result. */
static bool view_would_refuse(struct judge *judge, const struct use uses[2])
{
    struct stat status = {0};
    if (!uses[0].path || path_within(uses[0].path, "/proc") ||
        KERNEL(SYS_newfstatat, uses[0].folder, uses[0].path, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    const uint64_t to = mount_of_folder(judge, &uses[1]);
    return (to && to != mount_of_folder(judge, &uses[0])) ||
           (S_ISDIR(status.st_mode) && KERNEL(SYS_geteuid) != 0 &&
            judge_predates_view(judge->memory, &status));
}

enum ruling judge_uses(struct judge *judge, struct use *uses, size_t count)
{
    if (has_copies(judge->guards))
        return judge_in_copies(judge, uses, count);
    if (has_view(judge->guards) && judge->walker.task && count > 1 &&
        view_would_refuse(judge, uses))
        return judge_stop(judge->memory, NEED_COPIES, "", 0);
    enum ruling ruling = RULING_MAKE;
    for (size_t i = count; i-- > 0 && ruling == RULING_MAKE;)
        if (judge->guards & NEED_FILES)
            ruling = judge_in_real_files(judge, &uses[i]);
        else if (has_view(judge->guards))
            ruling = judge_in_view(judge, &uses[i]);
    return ruling;
}

static bool has_no_privilege(long task)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, (int)task};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return KERNEL(SYS_capget, &header, sets) == 0 && !sets[0].effective;
}

/* Where there is no view for them, io_uring is as on a kernel that forbids it. */
static enum ruling judge_escape(struct judge *judge, long number)
{
    if (number != SYS_io_uring_setup && has_no_privilege(judge->walker.task))
        return RULING_MAKE; /* the kernel refuses it */
    if (judge->guards & NEED_FILES)
        return judge_stop(judge->memory, NEED_FILES, "/", 0);
    if (number == SYS_io_uring_setup &&
        (has_copies(judge->guards) || judge->guards & NEED_SERVER)) {
        judge->answer = -EPERM;
        return RULING_ANSWER;
    }
    return has_copies(judge->guards)
               ? judge_stop(judge->memory, NEED_UNSEEN_CALLS, "a call that changes its mounts", 0)
               : RULING_MAKE;
}

enum ruling judge_files(struct judge *judge, long number, long args[6])
{
    const struct path_call *call = path_call(number);
    if (call->paths[0].use == PATH_ESCAPES)
        return judge_escape(judge, number);
    /* Its limits on a path would hold for another path. Callers are ready for an older kernel. */
    if (number == SYS_openat2 && has_copies(judge->guards) && args[2] &&
        ((const struct open_how *)args[2])->resolve) {
        judge->answer = -ENOSYS;
        return RULING_ANSWER;
    }
    struct use uses[MAX_PATH_ARGUMENTS];
    size_t count = 0;
    for (; count < MAX_PATH_ARGUMENTS && call->paths[count].use; count++) {
        const struct path_argument *place = &call->paths[count];
        const char *path = (const char *)argument_value(args, place->path, 0);
        const bool needs_name = place->use == PATH_OPENS || place->use >= PATH_CREATES;
        if ((!path || !*path) && (needs_name || !place->folder))
            return RULING_MAKE; /* the kernel refuses it */
        uses[count] = (struct use){
            .kind = place->use,
            .folder = (int)argument_value(args, place->folder, AT_FDCWD),
            .path = path && *path ? path : NULL,
            .follows = path_call_follows(number, place, args),
            .may_change = path_call_may_change(number, args),
            .is_ioctl = number == SYS_ioctl,
            .is_watch = number == SYS_inotify_add_watch,
            .open_flags = place->use == PATH_OPENS ? path_call_open_flags(number, args) : 0,
            .found = &judge->destinations[count]};
    }
    const enum ruling ruling = judge_uses(judge, uses, count);
    for (size_t i = 0; ruling == RULING_REDIRECT && i < count; i++)
        if (uses[i].is_redirected)
            args[call->paths[i].path - 1] = (long)uses[i].found->actual;
    return ruling;
}
