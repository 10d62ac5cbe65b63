/* Saves and renews pipes, event counters, timers, signal descriptors and epoll sets. */
#include "open_file.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static uint64_t number_after(const char *text, const char *name, int base)
{
    const char *found = strstr(text, name);
    return found ? strtoull(found + strlen(name), NULL, base) : 0;
}

static uint64_t info_number(int fd, const char *name, int base)
{
    g_autofree char *info = open_file_info(fd);
    return number_after(info, name, base);
}

static bool is_reader(const struct open_file *file)
{
    return (file->flags & O_ACCMODE) == O_RDONLY;
}

static const char *save_pipe(struct open_files *files, struct open_file *file)
{
    for (struct open_file *other = files->all; other < files->all + files->count; other++) {
        if (other == file ||
            !identity_equal(identity_of(&other->status), identity_of(&file->status)))
            continue;
        if (is_reader(other) == is_reader(file))
            return "it has opened one end of a pipe twice";
        file->peer = other;
    }
    if ((file->flags & O_DIRECT) || (file->flags & O_ACCMODE) == O_RDWR)
        return "it has a pipe of an unusual kind";
    file->value = (uint64_t)fcntl(file->fd, F_GETPIPE_SZ);
    int size = 0;
    if (!is_reader(file) || ioctl(file->fd, FIONREAD, &size) != 0 || size == 0)
        return NULL;
    file->contents = (struct contents){g_malloc((size_t)size), (size_t)size};
    return read(file->fd, file->contents.bytes, (size_t)size) == size ? NULL
                                                                      : "a pipe cannot be read";
}

static bool renew_pipe(struct open_files *files, struct open_file *file)
{
    (void)files;
    struct open_file *owners[2] = {is_reader(file) ? file : file->peer,
                                   is_reader(file) ? file->peer : file};
    const struct contents data = owners[0] ? owners[0]->contents : (struct contents){0};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return false;
    const bool is_filled = fcntl(ends[0], F_SETPIPE_SZ, (int)file->value) >= 0 &&
                           (!data.size || write(ends[1], data.bytes, data.size) == (long)data.size);
    for (size_t i = 0; i < 2; i++)
        if (owners[i])
            owners[i]->fd = ends[i];
        else
            close(ends[i]);
    return is_filled;
}

const struct file_kind pipe_kind = {save_pipe, renew_pipe, false};

/* Older kernels do not say whether it is a semaphore, which is read one at a time. */
static const char *save_eventfd(struct open_files *files, struct open_file *file)
{
    (void)files;
    eventfd_t count = 0;
    file->value = info_number(file->fd, "eventfd-count:", 16);
    if (file->value < 2)
        eventfd_write(file->fd, 2);
    file->is_semaphore = eventfd_read(file->fd, &count) == 0 && count == 1;
    return NULL;
}

static bool renew_eventfd(struct open_files *files, struct open_file *file)
{
    (void)files;
    file->fd = eventfd(0, EFD_CLOEXEC | (file->is_semaphore ? EFD_SEMAPHORE : 0));
    return file->fd >= 0 && (!file->value || eventfd_write(file->fd, file->value) == 0);
}

const struct file_kind eventfd_kind = {save_eventfd, renew_eventfd, false};

static bool has_input(int fd, int milliseconds)
{
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, milliseconds) == 1;
}

/* The runtime keeps its time. The real one has only a mark for an interval, and may have expired.
 */
static const char *save_timerfd(struct open_files *files, struct open_file *file)
{
    (void)files;
    const bool has_expired = has_input(file->fd, 0);
    file->value = info_number(file->fd, "clockid:", 10);
    timerfd_gettime(file->fd, &file->timer);
    file->timer.it_value = (struct timespec){0, has_expired};
    return NULL;
}

static bool renew_timerfd(struct open_files *files, struct open_file *file)
{
    (void)files;
    file->fd = timerfd_create((clockid_t)file->value, TFD_CLOEXEC);
    return timerfd_settime(file->fd, 0, &file->timer, NULL) == 0 &&
           (!file->timer.it_value.tv_nsec || has_input(file->fd, -1));
}

const struct file_kind timerfd_kind = {save_timerfd, renew_timerfd, false};

static const char *save_signalfd(struct open_files *files, struct open_file *file)
{
    (void)files;
    file->value = info_number(file->fd, "sigmask:", 16);
    return NULL;
}

static bool renew_signalfd(struct open_files *files, struct open_file *file)
{
    (void)files;
    file->fd = (int)syscall(SYS_signalfd4, -1, &file->value, sizeof file->value, O_CLOEXEC);
    return file->fd >= 0;
}

const struct file_kind signalfd_kind = {save_signalfd, renew_signalfd, false};

/* Finds a process that has both the set and, at the entry's number, the file that it watches. */
static bool find_adder(const struct open_files *files, const struct open_file *set, uint64_t inode,
                       struct frozen_watch *watch)
{
    const struct holding *end = files->holdings + files->holding_count;
    for (const struct holding *of_set = files->holdings; of_set < end; of_set++) {
        for (const struct holding *watched = files->holdings;
             &files->all[of_set->file] == set && watched < end; watched++) {
            if (watched->process == of_set->process && watched->descriptor.fd == watch->fd &&
                files->all[watched->file].status.st_ino == inode) {
                watch->process = of_set->process->index;
                watch->set = of_set->descriptor.fd;
                return true;
            }
        }
    }
    return false;
}

/* Moves each entry that has an event to the end, in the order of the events. */
static void note_events(int set, struct frozen_watch *watches, size_t count)
{
    struct epoll_event *events = g_new(struct epoll_event, count);
    const int ready = count ? epoll_wait(set, events, (int)count, 0) : 0;
    for (int i = 0; i < ready; i++) {
        size_t at = 0;
        while (at < count && (watches[at].has_event || watches[at].data != events[i].data.u64))
            at++;
        if (at == count)
            continue;
        struct frozen_watch watch = watches[at];
        watch.has_event = true;
        memmove(watches + at, watches + at + 1, (count - 1 - at) * sizeof watch);
        watches[count - 1] = watch;
    }
    g_free(events);
}

static const char *save_epoll(struct open_files *files, struct open_file *file)
{
    struct snapshot_state *snapshot = files->snapshot;
    const uint32_t first = snapshot->watch_count;
    g_autofree char *info = open_file_info(file->fd);
    for (const char *line = info; (line = strstr(line, "tfd:")); line++) {
        struct frozen_watch watch = {.fd = (int32_t)number_after(line, "tfd:", 10),
                                     .events = (uint32_t)number_after(line, "events:", 16),
                                     .data = number_after(line, "data:", 16)};
        if (snapshot->watch_count == MAX_FROZEN_WATCHES ||
            !find_adder(files, file, number_after(line, "ino:", 16), &watch))
            return "an epoll set watches a descriptor that it has closed, or too many";
        /* Adding an entry always arms it for errors. */
        if (!(watch.events & EPOLLERR))
            return "an epoll set has a one-shot entry that has fired";
        snapshot->watches[snapshot->watch_count++] = watch;
    }
    note_events(file->fd, snapshot->watches + first, snapshot->watch_count - first);
    return NULL;
}

static bool renew_epoll(struct open_files *files, struct open_file *file)
{
    (void)files;
    file->fd = epoll_create1(EPOLL_CLOEXEC);
    return file->fd >= 0;
}

const struct file_kind epoll_kind = {save_epoll, renew_epoll, false};
