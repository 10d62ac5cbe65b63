#include "open_files.h"

#include "guard/paths.h"
#include "open_file.h"
#include "protocol/batch.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* In files that have no name, such as the output so far. Each run compares them. */
enum { MOST_BYTES = 64 << 20, MEMORY_DEVICES = 1 };

struct open_files *open_files_new(struct snapshot_state *snapshot)
{
    struct open_files *files = g_new0(struct open_files, 1);
    *files = (struct open_files){.snapshot = snapshot, .room = MOST_BYTES};
    DIR *own = opendir("/proc/self/fd");
    for (const struct dirent *entry; own && (entry = readdir(own));) {
        const int fd = (int)strtol(entry->d_name, NULL, 10);
        struct stat status;
        char path[PATH_MAX] = "";
        if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0 && fstat(fd, &status) == 0 &&
            path_of_descriptor(fd, path) > 0)
            *APPEND(files->inherited, files->inherited_count) =
                (struct inherited_file){identity_of(&status), g_str_hash(path)};
    }
    if (own)
        closedir(own);
    return files;
}

void open_files_free(struct open_files *files)
{
    for (struct open_file *file = files->all; file < files->all + files->count; file++) {
        close(file->fd);
        g_free(file->path);
        g_free(file->contents.bytes);
        g_free(file->locks);
        g_clear_pointer(&file->socket, socket_free);
    }
    g_free(files->all);
    g_free(files->holdings);
    g_free(files->inherited);
    g_free(files);
}

char *open_file_info(int fd)
{
    char path[48];
    g_snprintf(path, sizeof path, "/proc/self/fdinfo/%d", fd);
    char *text = saved_read_text(path);
    return text ? text : g_strdup("");
}

static bool is_inherited(const struct open_files *files, const struct stat *status,
                         const char *path)
{
    for (size_t i = 0; i < files->inherited_count; i++)
        if (identity_equal(files->inherited[i].identity, identity_of(status)) &&
            (files->inherited[i].name == g_str_hash(path) || path[0] == '/'))
            return true;
    return false;
}

/* Containers forbid kcmp(2), but a flag that is changed through one shows through the other. */
static bool is_same_open_file(const struct open_file *file, int fd)
{
    if (fcntl(fd, F_GETFL) != file->flags || fcntl(fd, F_SETFL, file->flags ^ O_NONBLOCK) != 0)
        return false;
    const bool is_same = fcntl(file->fd, F_GETFL) != file->flags;
    fcntl(fd, F_SETFL, file->flags);
    return is_same;
}

/* Takes `fd`. What the outside shares is not touched, so it counts as a file each time. */
static size_t find_or_add(struct open_files *files, int fd)
{
    struct stat status = {0};
    char path[PATH_MAX] = "";
    fstat(fd, &status);
    path_of_descriptor(fd, path);
    const bool is_outside = is_inherited(files, &status, path) && !S_ISREG(status.st_mode);
    for (size_t i = 0; !is_outside && i < files->count; i++) {
        if (identity_equal(identity_of(&files->all[i].status), identity_of(&status)) &&
            is_same_open_file(&files->all[i], fd)) {
            close(fd);
            return i;
        }
    }
    *APPEND(files->all, files->count) = (struct open_file){.fd = fd,
                                                           .status = status,
                                                           .flags = fcntl(fd, F_GETFL),
                                                           .signal = fcntl(fd, F_GETSIG),
                                                           .offset = lseek(fd, 0, SEEK_CUR),
                                                           .path = g_strdup(path)};
    return files->count - 1;
}

const char *open_files_receive(struct open_files *files, const struct frozen_process *process,
                               int channel)
{
    struct frozen_batch batch;
    int fds[BATCH_DESCRIPTORS];
    while (batch_receive(channel, &batch, fds)) {
        for (uint32_t i = 0; i < batch.count; i++) {
            const size_t file = find_or_add(files, fds[i]);
            *APPEND(files->holdings, files->holding_count) =
                (struct holding){process, batch.descriptors[i], file};
        }
        if (batch.order != ORDER_TAKE)
            return NULL;
    }
    return "its descriptors cannot be passed to the keeper";
}

static bool open_by_name(struct open_files *files, struct open_file *file)
{
    (void)files;
    file->fd = open(file->path, file->flags | O_CLOEXEC);
    return file->fd >= 0;
}

/* The target's own open file may be one that only appends, or cannot be read. */
static int open_again(const struct open_file *file)
{
    char path[48];
    g_snprintf(path, sizeof path, "/proc/self/fd/%d", file->fd);
    const int fd = open(path, O_RDWR | O_CLOEXEC);
    return fd >= 0 ? fd : open(path, O_RDONLY | O_CLOEXEC);
}

/* Those of the open file, which a template's mapping of it would keep. */
static void drop_locks(int fd)
{
    flock(fd, LOCK_UN);
    fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
}

static const char *save_unnamed(struct open_files *files, struct open_file *file)
{
    const int fd = open_again(file);
    const bool saved = contents_save(&file->contents, fd, &files->room);
    close(fd);
    return saved ? NULL : "it has much output, or a large file with no name";
}

static bool put_back_unnamed(struct open_files *files, struct open_file *file)
{
    (void)files;
    const int fd = open_again(file);
    const bool is_back = contents_put_back(&file->contents, fd);
    close(fd);
    drop_locks(file->fd);
    return is_back;
}

static const struct file_kind named_kind = {NULL, open_by_name, false};
static const struct file_kind unnamed_kind = {save_unnamed, put_back_unnamed, true};
static const struct file_kind inherited_kind = {NULL, NULL, true}; /* as in a fresh run */

static const struct file_kind *kind_of(const struct open_files *files, const struct open_file *file)
{
    static const struct {
        const char *prefix;
        const struct file_kind *kind;
    } special[] = {{"pipe:", &pipe_kind},
                   {"socket:", &socket_kind},
                   {"anon_inode:[eventfd]", &eventfd_kind},
                   {"anon_inode:[timerfd]", &timerfd_kind},
                   {"anon_inode:[signalfd]", &signalfd_kind},
                   {"anon_inode:[eventpoll]", &epoll_kind}};
    const struct stat *status = &file->status;
    const bool is_stored = S_ISREG(status->st_mode) || S_ISDIR(status->st_mode);
    const bool is_named =
        file->path[0] == '/' && status->st_nlink > 0 && !g_str_has_suffix(file->path, " (deleted)");
    const bool shows_process =
        g_str_has_prefix(file->path, "/proc/") && g_ascii_isdigit(file->path[strlen("/proc/")]);
    if (is_named && !shows_process &&
        (is_stored || (S_ISCHR(status->st_mode) && major(status->st_rdev) == MEMORY_DEVICES)))
        return &named_kind;
    if (is_inherited(files, status, file->path))
        return g_str_has_prefix(file->path, "anon_inode:") ? NULL : &inherited_kind;
    if (S_ISREG(status->st_mode) && file->path[0] == '/' && !is_named)
        return &unnamed_kind;
    for (size_t i = 0; i < G_N_ELEMENTS(special); i++)
        if (g_str_has_prefix(file->path, special[i].prefix))
            return special[i].kind;
    return NULL;
}

/* A record lock is its process's, and any other is its open file's. */
static const char *save_lock(struct open_files *files, const struct holding *holding,
                             const char *line)
{
    struct snapshot_state *snapshot = files->snapshot;
    struct open_file *file = &files->all[holding->file];
    char owner[8], type[8], start[24], end[24];
    if (sscanf(line, " lock: %*s %7s %*s %7s %*s %*s %23s %23s", owner, type, start, end) != 4 ||
        snapshot->lock_count == MAX_FROZEN_LOCKS)
        return "it has too many locks on files";
    struct frozen_lock lock = {holding->process->index, holding->descriptor.fd,
                               g_str_equal(type, "READ") ? F_RDLCK : F_WRLCK,
                               strtoll(start, NULL, 10), 0};
    if (!g_str_equal(end, "EOF"))
        lock.length = strtoll(end, NULL, 10) - lock.start + 1;
    if (g_str_equal(owner, "POSIX"))
        snapshot->locks[snapshot->lock_count++] = lock;
    else if (g_str_equal(owner, "FLOCK") || g_str_equal(owner, "OFDLCK"))
        *APPEND(file->locks, file->lock_count) = (struct saved_lock){owner[0] == 'F', lock};
    else
        return "it has a lease on a file";
    return NULL;
}

static const char *save_locks(struct open_files *files, const struct holding *holding)
{
    const struct file_kind *kind = files->all[holding->file].kind;
    if (kind != &named_kind && kind != &unnamed_kind)
        return NULL;
    char path[64];
    g_snprintf(path, sizeof path, "/proc/%d/fdinfo/%d", holding->process->pid,
               holding->descriptor.fd);
    g_autofree char *info = saved_read_text(path);
    const char *obstacle = info ? NULL : "it does not let its descriptors be looked at";
    for (const char *line = info; !obstacle && (line = strstr(line, "\nlock:")); line++)
        obstacle = save_lock(files, holding, line);
    return obstacle;
}

/* Putting it back would change what the outside has. */
static bool maps_inherited_file(const struct open_files *files)
{
    for (uint32_t i = 0; i < MIN(files->snapshot->memory_count, MAX_FROZEN_MEMORIES); i++)
        for (size_t k = 0; k < files->inherited_count; k++)
            if (files->snapshot->memories[i].file.inode == files->inherited[k].identity.inode)
                return true;
    return false;
}

const char *open_files_save(struct open_files *files)
{
    static char unknown[sizeof files->snapshot->obstacle];
    struct open_file *end = files->all + files->count;
    files->snapshot->watch_count = files->snapshot->lock_count = 0;
    for (struct open_file *file = files->all; file < end; file++) {
        g_snprintf(unknown, sizeof unknown, "it has %s open", file->path);
        if (!(file->kind = kind_of(files, file)))
            return unknown;
    }
    const char *obstacle = maps_inherited_file(files) ? "it maps a file that it inherited" : NULL;
    for (size_t i = 0; !obstacle && i < files->holding_count; i++)
        obstacle = save_locks(files, &files->holdings[i]);
    for (const struct open_file *file = files->all; !obstacle && file < end; file++)
        if (file->lock_count && !is_inherited(files, &file->status, file->path))
            drop_locks(file->fd);
    /* The epoll sets go first, while the files that they watch are still as they were. */
    for (int pass = 0; pass < 2; pass++)
        for (struct open_file *file = files->all; !obstacle && file < end; file++)
            if (file->kind->save && (file->kind == &epoll_kind) == (pass == 0))
                obstacle = file->kind->save(files, file);
    return obstacle ? obstacle : sockets_pair_up(files);
}

static bool take_lock(int fd, const struct saved_lock *lock)
{
    const struct flock range = {.l_type = (short)lock->range.type,
                                .l_start = lock->range.start,
                                .l_len = lock->range.length};
    return lock->is_whole ? flock(fd, LOCK_NB | (range.l_type == F_RDLCK ? LOCK_SH : LOCK_EX)) == 0
                          : fcntl(fd, F_OFD_SETLK, &range) == 0;
}

static bool finish(struct open_files *files, const struct open_file *file)
{
    struct stat status;
    if (fstat(file->fd, &status) != 0)
        return false;
    saved_note_renewal(files->snapshot, identity_of(&file->status), identity_of(&status));
    if (status.st_uid != file->status.st_uid && file->path[0] != '/')
        (void)!fchown(file->fd, file->status.st_uid, file->status.st_gid);
    if (file->signal > 0)
        fcntl(file->fd, F_SETSIG, file->signal);
    fcntl(file->fd, F_SETFL, file->flags);
    if (file->offset >= 0 && file->path[0] == '/')
        lseek(file->fd, file->offset, SEEK_SET);
    for (size_t i = 0; i < file->lock_count; i++)
        if (!take_lock(file->fd, &file->locks[i]))
            return false;
    return true;
}

const char *open_files_renew(struct open_files *files)
{
    static char failed[sizeof files->snapshot->obstacle];
    struct open_file *end = files->all + files->count;
    /* Pairs go first, as a connection needs its listener's address for a moment. */
    for (int pass = 0; pass < 3; pass++) {
        for (struct open_file *file = files->all; file < end; file++) {
            const bool is_due = pass == 0 ? file->peer != NULL : !file->peer;
            const bool is_missing = file->fd < 0 || file->kind->is_kept;
            if (!file->kind->renew ||
                (pass == 2 ? finish(files, file)
                           : !is_due || !is_missing || file->kind->renew(files, file)))
                continue;
            g_snprintf(failed, sizeof failed, "%s, which it has open, cannot be made again",
                       file->path);
            return failed;
        }
    }
    sockets_finish(files);
    return NULL;
}

bool open_files_send(const struct open_files *files, const struct frozen_process *process,
                     int channel)
{
    struct frozen_batch batch = {.order = ORDER_TAKE};
    int fds[BATCH_DESCRIPTORS];
    for (size_t i = 0; i < files->holding_count; i++) {
        const struct holding *holding = &files->holdings[i];
        if (holding->process != process)
            continue;
        fds[batch.count] = files->all[holding->file].fd;
        batch.descriptors[batch.count++] = holding->descriptor;
        if (batch.count == BATCH_DESCRIPTORS && !batch_send(channel, &batch, fds))
            return false;
        batch.count %= BATCH_DESCRIPTORS;
    }
    return batch_send(channel, &batch, fds);
}

void open_files_let_go(struct open_files *files)
{
    for (struct open_file *file = files->all; file < files->all + files->count; file++) {
        if (file->fd >= 0 && !file->kind->is_kept) {
            close(file->fd);
            file->fd = -1;
        }
    }
}
