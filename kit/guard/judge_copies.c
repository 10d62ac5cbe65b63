/* Sends each path to the run's copy, and makes that copy before the first change. */
#include "judge_files.h"

#include "known_files.h"
#include "paths.h"

#include <errno.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* Learning that a file must be copied as it is opened costs a run. After this many, all are. */
enum { MOST_EARLY_COPIES = 2 };

static bool is_in_copied_folder(const struct isolation_state *state, const char *path)
{
    for (const char *folder = state->copied_folders; *folder; folder += strlen(folder) + 1) {
        const size_t length = strlen(folder);
        const bool is_hidden = length > 1 && strcmp(folder + length - 2, "/.") == 0;
        if (is_hidden ? strncmp(path, folder, length) == 0 : path_within(path, folder) != NULL)
            return true;
    }
    return path_within(path, state->folder);
}

static bool may_copy(const struct judge *judge, const struct destination *found)
{
    const struct isolation_state *state = &judge->memory->isolation;
    return state->copies_anything || is_in_copied_folder(state, found->path);
}

static bool is_copied_early(struct judge *judge, const struct destination *found)
{
    const struct isolation_state *state = &judge->memory->isolation;
    return known_file(judge->memory, FILE_IS_COPIED_EARLY, &found->status) ||
           (state->early_copies > MOST_EARLY_COPIES && is_in_copied_folder(state, found->path));
}

/* The run holds the real file, which a copy would part from. Later runs get the copy instead. */
static enum ruling ask_for_early_copy(struct judge *judge, const struct destination *found)
{
    if (is_copied_early(judge, found) ||
        !known_file_add(judge->memory, FILE_IS_COPIED_EARLY, &found->status))
        return judge_stop(judge->memory, NEED_REAL_FILE, found->path, EBUSY);
    judge->memory->isolation.early_copies++;
    return judge_stop(judge->memory, NEED_EARLY_COPY, found->path, 0);
}

static enum ruling answer(struct judge *judge, long result)
{
    judge->answer = result;
    return RULING_ANSWER;
}

static const char *parent_of(struct judge *judge, const char *path)
{
    path_set(judge->scratch, path);
    judge->scratch[path_name_offset(path)] = '\0';
    path_add(judge->scratch, ".");
    return judge->scratch;
}

/* What the real file or folder would refuse the change with, or 0. */
static long refusal(struct judge *judge, const struct use *use)
{
    const struct destination *found = use->found;
    if (use->kind >= PATH_CREATES || !found->exists)
        return KERNEL(SYS_access, parent_of(judge, found->actual), W_OK | X_OK);
    const long user = KERNEL(SYS_geteuid), writable = KERNEL(SYS_access, found->actual, W_OK);
    if (use->kind == PATH_OPENS || use->kind == PATH_WRITES || writable == -EROFS)
        return writable;
    return writable == 0 || user == 0 || user == found->status.st_uid ? 0 : -EPERM;
}

/* A name can only go once its folder no longer falls back on the real one for it. */
static long ready_for_removal(struct judge *judge, struct use *use)
{
    struct destination *found = use->found;
    struct copier *copier = &judge->walker.copier;
    if (found->exists && S_ISDIR(found->status.st_mode)) {
        const long result = copies_complete(copier, found->actual, false);
        if (result != 0)
            return result;
    }
    struct stat status = {0};
    const char *name = found->actual + path_name_offset(found->actual);
    char *real = judge->walker.real;
    path_join(real, parent_of(judge, found->actual), INCOMPLETE "/");
    return use->kind == PATH_REMOVES && path_add(real, name) && path_status(real, &status) == 0
               ? copies_complete(copier, judge->scratch, false)
               : 0;
}

static enum walk_copying copying_for(const struct use *use)
{
    const struct destination *found = use->found;
    if (found->exists && S_ISDIR(found->status.st_mode))
        return WALK_COPIES_ALL;
    if (use->kind >= PATH_CREATES || !found->exists)
        return WALK_COPIES_FOLDERS;
    return use->open_flags & O_TRUNC ? WALK_COPIES_EMPTY : WALK_COPIES_ALL;
}

static enum ruling change_by_path(struct judge *judge, struct use *use)
{
    struct destination *found = use->found;
    const enum walk_copying copying = copying_for(use);
    long result = found->is_own ? 0 : refusal(judge, use);
    if (result != 0)
        return answer(judge, result);
    /* A further name leaves the file's contents and its folder as they are. */
    if (!may_copy(judge, found) && use->kind != PATH_GETS_NAME)
        return judge_stop(judge->memory, NEED_REAL_FILE, found->path, 0);
    if (!found->is_own && copying != WALK_COPIES_FOLDERS &&
        known_file(judge->memory, FILE_IS_IN_USE, &found->status))
        return ask_for_early_copy(judge, found);
    if (!found->is_own)
        result = walk_and_copy(&judge->walker, copying, found);
    if (result == 0 && (use->kind == PATH_REMOVES || use->kind == PATH_REPLACES))
        result = ready_for_removal(judge, use);
    return result ? judge_stop(judge->memory, NEED_REAL_FILE, found->path, -result) : RULING_MAKE;
}

static enum ruling change_by_descriptor(struct judge *judge, const struct use *use)
{
    const struct destination *found = use->found;
    if (found->is_own)
        return RULING_MAKE;
    if (use->kind == PATH_LOCKS && !is_in_copied_folder(&judge->memory->isolation, found->path))
        return judge->guards & NEED_ALONE ? judge_stop(judge->memory, NEED_ALONE, found->path, 0)
                                          : RULING_MAKE;
    const long result = use->kind == PATH_LOCKS ? 0 : refusal(judge, use);
    if (result != 0)
        return answer(judge, result);
    return may_copy(judge, found) ? ask_for_early_copy(judge, found)
                                  : judge_stop(judge->memory, NEED_REAL_FILE, found->path, 0);
}

static enum ruling list(struct judge *judge, const struct use *use)
{
    const struct destination *found = use->found;
    if (found->is_own) {
        const long result =
            copies_complete(&judge->walker.copier, found->actual, judge->walker.task != 0);
        return result ? judge_stop(judge->memory, NEED_REAL_FILE, found->path, -result)
                      : RULING_MAKE;
    }
    struct destination *now = &judge->destinations[1];
    if (!may_copy(judge, found))
        return RULING_MAKE;
    walk(&judge->walker, AT_FDCWD, found->path, false, now);
    return now->is_own && now->exists ? ask_for_early_copy(judge, found) : RULING_MAKE;
}

/* Whether a real file must be copied even to be read. */
static bool is_read_as_copy(struct judge *judge, const struct use *use)
{
    const struct destination *found = use->found;
    const bool is_folder = S_ISDIR(found->status.st_mode);
    if (!is_folder && !S_ISREG(found->status.st_mode))
        return false;
    if (found->status.st_nlink > 1 && known_file(judge->memory, FILE_WAS_COPIED, &found->status))
        return true;
    if ((use->kind != PATH_OPENS && use->kind != PATH_ENTERS) || !may_copy(judge, found))
        return false;
    /* Paths that start at a real folder would lead astray if one above it has been renamed. */
    return use->kind == PATH_ENTERS || is_copied_early(judge, found) ||
           (is_folder ? strcmp(found->path, found->actual) != 0
                      : !known_file_add(judge->memory, FILE_IS_IN_USE, &found->status));
}

/* The temporary folder, where the copies are, may be mounted with noexec. */
static bool cannot_run_as_copy(const struct judge *judge, const struct destination *found)
{
    struct statfs mount = {0};
    return found->exists && S_ISREG(found->status.st_mode) &&
           path_within(found->actual, judge->memory->isolation.copies) &&
           KERNEL(SYS_statfs, found->actual, &mount) == 0 && (mount.f_flags & ST_NOEXEC) &&
           !(KERNEL(SYS_statfs, found->path, &mount) == 0 && (mount.f_flags & ST_NOEXEC));
}

static enum ruling read_by_path(struct judge *judge, struct use *use)
{
    struct destination *found = use->found;
    /* If that fails, the real one does for reading, and a change is refused. */
    if (found->exists && !found->is_own && is_read_as_copy(judge, use) &&
        walk_and_copy(&judge->walker, WALK_COPIES_ALL, found) != 0)
        use_find(judge, use);
    if (use->kind == PATH_RUNS && cannot_run_as_copy(judge, found))
        return judge_stop(judge->memory, NEED_REAL_FILE, found->path, ENOEXEC);
    if (use->is_watch && found->is_own)
        copies_complete(&judge->walker.copier, found->actual, false);
    return use_judge_special(judge, use);
}

/* Whether the kernel, given the path as it stands, would come to the same place. */
static bool kernel_agrees(struct judge *judge, const struct use *use)
{
    const struct destination *found = use->found;
    struct stat theirs = {0}, ours = {0};
    const long result = KERNEL(SYS_newfstatat, use->folder, use->path, &theirs,
                               use->follows ? 0 : AT_SYMLINK_NOFOLLOW);
    if (!use_changes(use) || use->kind < PATH_CREATES) {
        if (found->exists)
            return result == 0 && is_same_file(&theirs, &found->status);
        if (!use_changes(use))
            return result == -ENOENT;
    }
    return (use->kind >= PATH_CREATES || path_status(found->actual, &ours) == -ENOENT) &&
           KERNEL(SYS_newfstatat, use->folder, parent_of(judge, use->path), &theirs, 0) == 0 &&
           path_status(parent_of(judge, found->actual), &ours) == 0 &&
           is_same_file(&theirs, &ours) &&
           (!use->follows ||
            KERNEL(SYS_newfstatat, use->folder, use->path, &theirs, AT_SYMLINK_NOFOLLOW) != 0);
}

/* A program sees the path that it was started by, and some calls cannot be made for another
 * process. So those paths are kept if a stand-in will do. */
static bool needs_redirecting(struct judge *judge, struct use *use)
{
    if (kernel_agrees(judge, use))
        return false;
    if (use->path[0] == '/' || use->found->is_own ||
        (use->kind != PATH_RUNS && !judge->walker.task))
        return true;
    if (walk_and_copy(&judge->walker, WALK_LEAVES_TRAIL, use->found) != 0)
        use_find(judge, use);
    return !kernel_agrees(judge, use);
}

/* Of the real file system in which a path's folder lies, or would. */
static dev_t real_device(struct judge *judge, const char *path)
{
    struct stat status = {0};
    path_set(judge->scratch, path);
    do
        judge->scratch[path_name_offset(judge->scratch)] = '\0';
    while (*judge->scratch && path_status(judge->scratch, &status) != 0);
    return status.st_dev;
}

/* For a call with two paths, what the kernel would say before it changed anything; or 0. */
static long early_error(struct judge *judge, const struct use uses[2])
{
    const struct destination *from = uses[0].found, *to = uses[1].found;
    if (from->is_unnamed || to->is_unnamed)
        return 0;
    if (!from->exists)
        return -ENOENT;
    if (to->exists && uses[1].kind == PATH_ADDS)
        return -EEXIST;
    return uses[0].path && real_device(judge, from->path) != real_device(judge, to->path) ? -EXDEV
                                                                                          : 0;
}

static enum ruling judge_use(struct judge *judge, struct use *use)
{
    struct isolation_state *state = &judge->memory->isolation;
    if (use_is_of_kernel(use))
        return use_judge_kernel(judge, use);
    /* The run's TMPDIR is emptied in any case. */
    if (use_changes(use) && !path_within(use->found->path, judge->memory->settings.tmpdir))
        __atomic_add_fetch(&state->changes, 1, __ATOMIC_RELAXED);
    if (!use->path)
        return use->kind == PATH_LISTS ? list(judge, use)
               : use_changes(use)      ? change_by_descriptor(judge, use)
                                       : RULING_MAKE;
    const enum ruling ruling =
        use_changes(use) ? change_by_path(judge, use) : read_by_path(judge, use);
    if (ruling != RULING_MAKE)
        return ruling;
    use->is_redirected = needs_redirecting(judge, use);
    return use->is_redirected && !path_add(use->found->actual, use->found->ending)
               ? answer(judge, -ENAMETOOLONG)
               : RULING_MAKE;
}

static bool is_too_long(const char *path)
{
    size_t name = 0, length = 0;
    for (; path[length] && name <= NAME_MAX; length++)
        name = path[length] == '/' ? 0 : name + 1;
    return name > NAME_MAX || length >= PATH_MAX;
}

/* The whole path can be too long, or pass a closed folder, where the one that was given does not.
 */
static enum ruling pass_on_error(struct judge *judge, const struct use *use)
{
    const int error = use->found->error;
    bool is_ours = use->path && error == ENAMETOOLONG && !is_too_long(use->path);
    if (use->path && error == EACCES && use->path[0] != '/') {
        walk(&judge->walker, use->folder, ".", false, use->found);
        is_ours = use->found->error;
    }
    return is_ours ? judge_stop(judge->memory, NEED_REAL_FILE, use->path, error)
                   : answer(judge, -error);
}

enum ruling judge_in_copies(struct judge *judge, struct use *uses, size_t count)
{
    if (!uses->path && !uses->may_change && uses->kind != PATH_LISTS)
        return RULING_MAKE;
    for (size_t i = 0; i < count; i++) {
        use_find(judge, &uses[i]);
        if (uses[i].found->error && !use_is_of_kernel(&uses[i]))
            return pass_on_error(judge, &uses[i]);
    }
    const long error = count > 1 ? early_error(judge, uses) : 0;
    enum ruling ruling = error ? answer(judge, error) : RULING_MAKE;
    bool is_redirected = false;
    for (size_t i = 0; i < count && ruling == RULING_MAKE; i++) {
        ruling = judge_use(judge, &uses[i]);
        is_redirected |= uses[i].is_redirected;
    }
    return ruling == RULING_MAKE && is_redirected ? RULING_REDIRECT : ruling;
}
