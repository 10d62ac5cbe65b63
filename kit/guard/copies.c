#include "copies.h"

#include "known_files.h"
#include "paths.h"

#include <dirent.h>
#include <errno.h>
#include <linux/fs.h>
#include <sys/file.h>
#include <unistd.h>

/* The kernel takes it for "/", and no program would write it. */
#define STAND_IN "/.//.//."
#define DRAFT ".jostle-draft"

/* Copying this costs about as much as starting the program that lists it. */
enum { LARGEST_PLAIN_COPY = 1 << 20 };

const char *stand_in_target(const char *text)
{
    return strncmp(text, STAND_IN "/", sizeof STAND_IN) == 0 ? text + sizeof STAND_IN - 1 : NULL;
}

/* A folder that is being added to behind the run's back. */
struct addition {
    long lock;
    struct stat before;
    bool was_closed;
};

static long begin_addition(struct copier *copier, struct addition *addition, const char *folder)
{
    addition->lock = KERNEL(SYS_open, copier->memory->isolation.copies, O_RDONLY | O_CLOEXEC);
    if (addition->lock < 0)
        return addition->lock;
    while (KERNEL(SYS_flock, addition->lock, LOCK_EX) == -EINTR)
        continue;
    path_status(folder, &addition->before);
    addition->was_closed = (addition->before.st_mode & S_IRWXU) != S_IRWXU;
    if (addition->was_closed)
        KERNEL(SYS_chmod, folder, addition->before.st_mode | S_IRWXU);
    return 0;
}

static void copy_times(const char *path, const struct stat *from)
{
    const struct timespec times[] = {from->st_atim, from->st_mtim};
    KERNEL(SYS_utimensat, AT_FDCWD, path, times, AT_SYMLINK_NOFOLLOW);
}

static void end_addition(const struct addition *addition, const char *folder)
{
    if (addition->was_closed)
        KERNEL(SYS_chmod, folder, addition->before.st_mode);
    copy_times(folder, &addition->before);
    KERNEL(SYS_flock, addition->lock, LOCK_UN); /* a fork may have shared the descriptor */
    KERNEL(SYS_close, addition->lock);
}

/* Leaves holes as holes. */
static long copy_data(long from, long to, long size)
{
    if (KERNEL(SYS_ioctl, to, FICLONE, from) == 0)
        return 0;
    for (long at = 0; (at = KERNEL(SYS_lseek, from, at, SEEK_DATA)) != -ENXIO && at < size;) {
        const long end = at < 0 ? at : KERNEL(SYS_lseek, from, at, SEEK_HOLE);
        if (end < 0)
            return end;
        KERNEL(SYS_lseek, to, at, SEEK_SET);
        while (at < end) {
            const long sent = KERNEL(SYS_sendfile, to, from, &at, end - at);
            if (sent == 0 || (sent < 0 && sent != -EINTR))
                return sent;
        }
    }
    return KERNEL(SYS_ftruncate, to, size);
}

static long copy_file(const char *real, const char *copy, long size)
{
    const long to = KERNEL(SYS_open, copy, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (to < 0)
        return to;
    const long from = size ? KERNEL(SYS_open, real, O_RDONLY | O_CLOEXEC) : -1;
    const long result = !size ? 0 : from < 0 ? from : copy_data(from, to, size);
    KERNEL(SYS_close, from);
    KERNEL(SYS_close, to);
    return result;
}

static void copy_attributes(struct copier *copier, const char *real, const char *copy)
{
    const long size = KERNEL(SYS_llistxattr, real, copier->text, sizeof copier->text);
    for (long at = 0; at < size; at += (long)strlen(copier->text + at) + 1) {
        const long length = KERNEL(SYS_lgetxattr, real, copier->text + at, copier->attribute,
                                   sizeof copier->attribute);
        if (length >= 0)
            KERNEL(SYS_lsetxattr, copy, copier->text + at, copier->attribute, length, 0);
    }
}

/* The copy of another user's file is the caller's own, and must give it no more rights. */
static mode_t mode_for_stranger(const char *real, mode_t mode)
{
    mode &= ~(mode_t)(S_IRWXU | S_ISUID);
    for (int right = X_OK; right <= R_OK; right <<= 1)
        if (KERNEL(SYS_access, real, right) == 0)
            mode |= (mode_t)right * S_IXUSR;
    return mode;
}

static void imitate(struct copier *copier, const char *real, const struct stat *status,
                    const char *copy)
{
    copy_attributes(copier, real, copy);
    const bool has_owner = KERNEL(SYS_lchown, copy, status->st_uid, status->st_gid) == 0;
    const bool is_stranger = !has_owner && status->st_uid != (uid_t)KERNEL(SYS_geteuid);
    if (!S_ISLNK(status->st_mode))
        KERNEL(SYS_chmod, copy,
               is_stranger ? mode_for_stranger(real, status->st_mode) : status->st_mode);
    copy_times(copy, status);
    struct stat made = {0};
    struct known_file *known =
        path_status(copy, &made) == 0 ? known_file_add(copier->memory, FILE_IS_COPY, &made) : NULL;
    if (!known)
        return;
    known->has_other_owner = !has_owner;
    known->user = status->st_uid;
    known->group = status->st_gid;
    known->real_device = status->st_dev;
    known->real_inode = status->st_ino;
    known->size = status->st_size;
    known->modified = status->st_mtim;
    known->changed = status->st_ctim;
}

static const char *spare_name(struct copier *copier, const struct stat *real, uint32_t index)
{
    const uint64_t numbers[] = {real->st_dev, real->st_ino, index};
    path_join(copier->spare, copier->memory->isolation.copies, "../" SPARE_NAMES "/name");
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        path_add(copier->spare, "-");
        path_add_number(copier->spare, numbers[i]);
    }
    return copier->spare;
}

/* There is no telling where a file's other names are, so each waits until the run comes to it. */
static long make_spare_names(struct copier *copier, const struct stat *real, const char *copy)
{
    struct known_file *known = known_file_add(copier->memory, FILE_WAS_COPIED, real);
    long result = known ? 0 : -ENOSPC;
    while (result == 0 && known->spare_names + 1 < real->st_nlink)
        result = KERNEL(SYS_link, copy, spare_name(copier, real, known->spare_names++));
    return result;
}

static long make_folder(struct copier *copier, const char *real, const char *copy)
{
    const long result = KERNEL(SYS_mkdir, copy, S_IRWXU);
    if (result != 0 || !path_join(copier->text, copy, INCOMPLETE))
        return result ? result : -ENAMETOOLONG;
    return KERNEL(SYS_symlink, real, copier->text);
}

static long make_copy(struct copier *copier, const char *real, const struct stat *status,
                      const char *copy, enum copy_kind kind)
{
    const bool has_names = S_ISREG(status->st_mode) && status->st_nlink > 1;
    struct known_file *known = has_names ? known_file(copier->memory, FILE_WAS_COPIED, status) : 0;
    if (known && known->spare_names)
        return KERNEL(SYS_rename, spare_name(copier, status, --known->spare_names), copy);
    long result;
    if (S_ISDIR(status->st_mode))
        result = make_folder(copier, real, copy);
    else if (S_ISREG(status->st_mode))
        result = copy_file(real, copy, kind == COPY_EMPTY ? 0 : status->st_size);
    else if (!S_ISLNK(status->st_mode))
        result = KERNEL(SYS_mknod, copy, status->st_mode, status->st_rdev);
    else if ((result = path_read_link(AT_FDCWD, real, copier->text)) >= 0)
        result = KERNEL(SYS_symlink, copier->text, copy);
    if (result != 0)
        return result;
    imitate(copier, real, status, copy);
    return has_names ? make_spare_names(copier, status, copy) : 0;
}

static long make_stand_in(struct copier *copier, const char *real, const char *copy)
{
    path_set(copier->text, STAND_IN);
    const long result =
        path_add(copier->text, real) ? KERNEL(SYS_symlink, copier->text, copy) : -ENAMETOOLONG;
    return result == -EEXIST ? 0 : result;
}

/* Another thread sees the entry as it was, or the finished copy. */
static long place_copy(struct copier *copier, const char *real, const char *copy,
                       enum copy_kind kind)
{
    const long length = path_read_link(AT_FDCWD, copy, copier->text);
    if (length != -ENOENT && !stand_in_target(copier->text))
        return 0;
    if (kind == COPY_STAND_IN)
        return make_stand_in(copier, real, copy);
    struct stat status = {0};
    path_set(copier->draft, copy);
    copier->draft[path_name_offset(copy)] = '\0';
    long result = path_add(copier->draft, DRAFT) ? path_status(real, &status) : -ENAMETOOLONG;
    if (result == 0)
        result = make_copy(copier, real, &status, copier->draft, kind);
    /* A folder cannot be renamed over a link, and not every file system can exchange the two. */
    if (result == 0 && (length == -ENOENT || KERNEL(SYS_renameat2, AT_FDCWD, copier->draft,
                                                    AT_FDCWD, copy, RENAME_EXCHANGE) != 0)) {
        KERNEL(SYS_unlink, copy);
        result = KERNEL(SYS_rename, copier->draft, copy);
    }
    KERNEL(SYS_unlink, copier->draft);
    return result;
}

long copy_entry(struct copier *copier, const char *real, const char *copy, enum copy_kind kind)
{
    struct addition addition = {0};
    char *folder = copier->real_folder;
    path_set(folder, copy);
    folder[path_name_offset(folder)] = '\0';
    long result = begin_addition(copier, &addition, folder);
    if (result != 0)
        return result;
    result = place_copy(copier, real, copy, kind);
    end_addition(&addition, folder);
    return result;
}

static enum copy_kind kind_for_listing(const char *real, unsigned char type, bool plainly)
{
    struct stat status = {0};
    if (type == DT_LNK || (plainly && type == DT_DIR))
        return COPY_WHOLE;
    return plainly && path_status(real, &status) == 0 && S_ISREG(status.st_mode) &&
                   status.st_size <= LARGEST_PLAIN_COPY && KERNEL(SYS_access, real, R_OK) == 0
               ? COPY_WHOLE
               : COPY_STAND_IN;
}

static long complete_entry(struct copier *copier, const char *folder, const struct dirent64 *entry,
                           bool plainly)
{
    if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
        return 0;
    if (!path_join(copier->real, copier->real_folder, entry->d_name) ||
        !path_join(copier->copy, folder, entry->d_name))
        return -ENAMETOOLONG;
    const long result = place_copy(copier, copier->real, copier->copy,
                                   kind_for_listing(copier->real, entry->d_type, plainly));
    return result == -ENOENT ? 0 : result; /* it has just gone */
}

static long complete_entries(struct copier *copier, const char *folder, bool plainly)
{
    const long fd = KERNEL(SYS_open, copier->real_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    long size = fd < 0 ? fd : 1, result = 0;
    while (size > 0 && result == 0) {
        size = KERNEL(SYS_getdents64, fd, copier->entries, sizeof copier->entries);
        const struct dirent64 *entry;
        for (long at = 0; at < size && result == 0; at += entry->d_reclen) {
            entry = (const struct dirent64 *)(copier->entries + at);
            result = complete_entry(copier, folder, entry, plainly);
        }
    }
    KERNEL(SYS_close, fd);
    return result ? result : size == -ENOENT ? 0 : size;
}

static bool is_incomplete(struct copier *copier, const char *folder)
{
    return path_join(copier->text, folder, INCOMPLETE) &&
           path_read_link(AT_FDCWD, copier->text, copier->real_folder) > 0;
}

long copies_complete(struct copier *copier, const char *folder, bool plainly)
{
    struct addition addition = {0};
    if (!is_incomplete(copier, folder))
        return 0;
    long result = begin_addition(copier, &addition, folder);
    if (result != 0)
        return result;
    if (is_incomplete(copier, folder) &&
        (result = complete_entries(copier, folder, plainly)) == 0 && is_incomplete(copier, folder))
        result = KERNEL(SYS_unlink, copier->text);
    end_addition(&addition, folder);
    return result;
}

long copies_start(struct shared *memory)
{
    const char *root = memory->isolation.copies;
    char path[PATH_MAX];
    long result = KERNEL(SYS_mkdir, root, S_IRWXU);
    if (result == 0)
        result = path_join(path, root, INCOMPLETE) ? KERNEL(SYS_symlink, "/", path) : -ENAMETOOLONG;
    if (result == 0 && path_join(path, root, "../" SPARE_NAMES))
        result = KERNEL(SYS_mkdir, path, S_IRWXU);
    return result ? result : KERNEL(SYS_chmod, root, 0755);
}

void copies_disguise(struct shared *memory, struct stat *status)
{
    const struct known_file *known = known_file(memory, FILE_IS_COPY, status);
    if (!known)
        return;
    status->st_dev = known->real_device;
    status->st_ino = known->real_inode;
    if (known->has_other_owner) {
        status->st_uid = known->user;
        status->st_gid = known->group;
    }
    const bool is_unchanged = status->st_mtim.tv_sec == known->modified.tv_sec &&
                              status->st_mtim.tv_nsec == known->modified.tv_nsec;
    if (is_unchanged)
        status->st_ctim = known->changed;
    if (S_ISDIR(status->st_mode)) {
        status->st_nlink = 1; /* which says that subfolders are not counted */
        status->st_size = known->size;
    }
}

void copies_disguise_entries(struct copier *copier, long folder, char *entries, size_t size)
{
    struct stat own = {0}, status = {0};
    if (KERNEL(SYS_fstat, folder, &own) != 0)
        return;
    struct dirent64 *entry;
    for (size_t at = 0; at < size; at += entry->d_reclen) {
        entry = (struct dirent64 *)(entries + at);
        status = (struct stat){.st_dev = own.st_dev, .st_ino = entry->d_ino};
        if (entry->d_type == DT_LNK && path_read_link(folder, entry->d_name, copier->text) > 0 &&
            stand_in_target(copier->text) && path_status(copier->text, &status) == 0)
            entry->d_type = (unsigned char)IFTODT(status.st_mode);
        else
            copies_disguise(copier->memory, &status);
        entry->d_ino = status.st_ino;
    }
}
