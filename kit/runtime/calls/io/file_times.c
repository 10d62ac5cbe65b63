#include "file_times.h"

#include "runtime/base/renewed.h"
#include "runtime/base/text.h"
#include "runtime/core/begin.h"
#include "runtime/core/clock.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

/* In place of a virtual time: the program set this one itself, or nothing is known of it. */
#define AS_IT_IS UINT64_MAX
#define UNKNOWN 0

/* Sets of times, with a bit for each. */
enum {
    ON_STATUS = 1 << FILE_CHANGED,
    ON_WRITE = ON_STATUS | 1 << FILE_MODIFIED,
    ON_CREATION = ON_WRITE | 1 << FILE_ACCESSED | 1 << FILE_BORN
};

static void stamp(uint64_t device, uint64_t inode, unsigned times)
{
    struct known *stamp = known_add(device, inode);
    if (times == ON_CREATION) /* the inode may have been another file's */
        stamp->facts = FACT_MADE;
    for (enum file_time which = 0; which < FILE_TIMES; which++)
        if (times >> which & 1)
            stamp->times[which] = clock_read(CLOCK_REALTIME);
}

void file_written(const struct descriptor *file)
{
    if (file->regular)
        stamp(file->device, file->inode, ON_WRITE);
}

/* Under the usual `relatime`, only the first read after a change counts. */
void file_read(const struct descriptor *file)
{
    const struct known *known = file->regular ? known_find(file->device, file->inode) : NULL;
    if (known && known->times[FILE_ACCESSED] <= known->times[FILE_MODIFIED] &&
        known->times[FILE_MODIFIED] != UNKNOWN && known->times[FILE_MODIFIED] != AS_IT_IS &&
        !(KERNEL(SYS_fcntl, file->fd, F_GETFL) & O_NOATIME))
        stamp(file->device, file->inode, 1 << FILE_ACCESSED);
}

static void stamp_path(long folder, const char *path, int flags, unsigned times)
{
    struct stat status = {0};
    if (KERNEL(SYS_newfstatat, folder, path, &status, flags | AT_EMPTY_PATH) == 0)
        stamp(status.st_dev, status.st_ino, times);
}

void file_written_at(long folder, const char *path)
{
    stamp_path(folder, path, 0, ON_WRITE);
}

void file_lost_name(uint64_t device, uint64_t inode)
{
    stamp(device, inode, ON_STATUS);
}

void file_made(long fd)
{
    stamp_path(fd, "", 0, ON_CREATION);
}

static void stamp_parent(long folder, const char *path)
{
    static char parent[PATH_MAX];
    size_t length = text_format(parent, sizeof parent, "%s", path);
    while (length > 1 && parent[length - 1] == '/')
        length--;
    while (length > 0 && parent[length - 1] != '/')
        length--;
    parent[length] = '\0';
    stamp_path(folder, parent, 0, ON_WRITE);
}

void file_path_used(enum path_use use, bool follows, long folder, const char *path)
{
    switch (use) {
    case PATH_WRITES:
        file_written_at(folder, path);
        break;
    case PATH_SETS_STATUS:
        stamp_path(folder, path, follows ? 0 : AT_SYMLINK_NOFOLLOW, ON_STATUS);
        break;
    case PATH_CREATES:
    case PATH_ADDS:
    case PATH_REPLACES:
    case PATH_REMOVES:
        stamp_parent(folder, path);
        stamp_path(folder, path, AT_SYMLINK_NOFOLLOW,
                   use == PATH_CREATES ? ON_CREATION : ON_STATUS);
        break;
    default:
        break;
    }
}

static uint64_t real_date(void)
{
    struct timespec time = {0};
    KERNEL(SYS_clock_gettime, CLOCK_REALTIME, &time);
    return from_timespec(&time);
}

/* Every run starts at one date, which the real clock soon passes. What has really happened since
 * is squeezed, in order, into the second before, so that no file seems to come from the future. */
static uint64_t translate(uint64_t device, uint64_t inode, enum file_time which, int64_t seconds,
                          uint64_t nanoseconds)
{
    const struct known *known = known_find(device, inode);
    if (known && known->times[which] != UNKNOWN)
        return known->times[which];
    const uint64_t edge = (uint64_t)shared->settings.realtime - SECOND;
    const uint64_t time = from_timespec(&(struct timespec){seconds, (long)nanoseconds});
    if (seconds < 0 || time <= edge || time > real_date())
        return AS_IT_IS;
    const bool in_run = real_date() - time < clock_real() - shared->control.started;
    if (!in_run || !run_has_begun() || which == FILE_ACCESSED)
        return edge + least((time - edge) / MILLISECOND, SECOND - 1);
    /* Changed unseen, by a mapping or by a process that runs freely. */
    return known_add(device, inode)->times[which] = clock_read(CLOCK_REALTIME);
}

static void edit_time(const struct stat *status, enum file_time which, struct timespec *time)
{
    const uint64_t shown =
        translate(status->st_dev, status->st_ino, which, time->tv_sec, (uint64_t)time->tv_nsec);
    if (shown != AS_IT_IS)
        *time = to_timespec(shown);
}

static long stat_call(struct call *call)
{
    const long result = call_make(call);
    struct stat *status = (struct stat *)call->args[call->number == SYS_newfstatat ? 2 : 1];
    if (result == 0) {
        renewed_file_before(&status->st_dev, &status->st_ino);
        edit_time(status, FILE_ACCESSED, &status->st_atim);
        edit_time(status, FILE_MODIFIED, &status->st_mtim);
        edit_time(status, FILE_CHANGED, &status->st_ctim);
    }
    return result;
}

static long statx_call(struct call *call)
{
    const long result = call_make(call);
    if (result != 0)
        return result;
    struct statx *status = (struct statx *)call->args[4];
    struct statx_timestamp *const times[FILE_TIMES] = {&status->stx_atime, &status->stx_mtime,
                                                       &status->stx_ctime, &status->stx_btime};
    uint64_t device = makedev(status->stx_dev_major, status->stx_dev_minor),
             inode = status->stx_ino;
    renewed_file_before(&device, &inode);
    status->stx_dev_major = major(device);
    status->stx_dev_minor = minor(device);
    status->stx_ino = inode;
    for (enum file_time which = 0; which < FILE_TIMES; which++) {
        struct statx_timestamp *time = times[which];
        const uint64_t shown =
            translate(device, status->stx_ino, which, time->tv_sec, time->tv_nsec);
        if (shown != AS_IT_IS) {
            time->tv_sec = (int64_t)(shown / SECOND);
            time->tv_nsec = (uint32_t)(shown % SECOND);
        }
    }
    return result;
}

/* utimensat and its older forms, which cannot leave a time as it is. */
static long set_times_call(struct call *call)
{
    const struct path_call *row = path_call(call->number);
    const long *args = call->args, result = call_make(call);
    const char *path = (const char *)argument_value(args, row->paths[0].path, 0);
    const struct timespec *given = (const void *)argument_value(args, row->data, 0);
    struct stat status = {0};
    if (result != 0 ||
        KERNEL(SYS_newfstatat, argument_value(args, row->paths[0].folder, AT_FDCWD),
               path ? path : "", &status, argument_value(args, row->flags, 0) | AT_EMPTY_PATH) != 0)
        return result;
    struct known *stamp = known_add(status.st_dev, status.st_ino);
    for (enum file_time which = 0; which <= FILE_CHANGED; which++) {
        const long request = !given || which == FILE_CHANGED ? UTIME_NOW
                             : call->number == SYS_utimensat ? given[which].tv_nsec
                                                             : 0;
        if (request != UTIME_OMIT)
            stamp->times[which] = request == UTIME_NOW ? clock_read(CLOCK_REALTIME) : AS_IT_IS;
    }
    return result;
}

#define LOOKS(name, handler, ...) \
    SYSCALL(name, handler, OP_FILE_LOOK, CALL_SHAREABLE | CALL_POINTS, ##__VA_ARGS__)

SYSCALLS(file_time_calls) = {
    LOOKS(stat, stat_call, UNDO(NOTHING)),
    LOOKS(lstat, stat_call, UNDO(NOTHING)),
    LOOKS(newfstatat, stat_call, UNDO(NOTHING)),
    LOOKS(statx, statx_call, UNDO(NOTHING)),
    SYSCALL(fstat, stat_call, OP_NONE, CALL_SHAREABLE, UNDO(NOTHING)),
    SYSCALL(utimensat, set_times_call, OP_FILE_CHANGE, CALL_POINTS, UNDO(IN_COPY)),
    SYSCALL(futimesat, set_times_call, OP_FILE_CHANGE, 0, UNDO(IN_COPY)),
    SYSCALL(utimes, set_times_call, OP_FILE_CHANGE, 0, UNDO(IN_COPY)),
    SYSCALL(utime, set_times_call, OP_FILE_CHANGE, 0, UNDO(IN_COPY)),
};
