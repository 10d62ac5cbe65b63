/* A read or a write on a byte stream moves fewer bytes than it asked for.
 *
 * pipe(7) keeps a write of up to PIPE_BUF bytes whole, and so its reader gets it whole: a pipe's
 * reads are only cut once the run has made a larger write. */
#include <jostle.h>
#include <limits.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

enum { TRACKED_DESCRIPTORS = 1024, FIRST_ADDRESS = 4096 };

static void on_call(struct jostle_event *event);

JOSTLE_INJECTOR(short_io) = {
    .abi = JOSTLE_ABI,
    .name = "short-io",
    .summary = "a stream socket or a pipe moves only part of a buffer",
    .tier = JOSTLE_WITH_ALL,
    .events = JOSTLE_CALL,
    .on_event = on_call,
};

/* Descriptors whose user has been told how much is there, or may take a short count to mean that
 * nothing is left, as epoll(7) allows with EPOLLET. */
static bool exact[TRACKED_DESCRIPTORS];

static bool *is_exact(long fd)
{
    return &exact[(unsigned)fd % TRACKED_DESCRIPTORS];
}

static bool may_cut(const struct jostle_event *event, bool sending, size_t size)
{
    bool *large_write = jostle_run_state(&short_io);
    if (size < 2 || *is_exact(event->args[0]))
        return false;
    if (event->descriptor != JOSTLE_PIPE)
        return event->descriptor == JOSTLE_STREAM_SOCKET;
    *large_write |= sending && size > PIPE_BUF;
    return size > PIPE_BUF && *large_write;
}

/* The mildest fault drops one byte, and each further one halves the rest. */
static size_t cut(const struct jostle_event *event, bool sending, size_t size)
{
    if (!may_cut(event, sending, size))
        return size;
    const uint32_t choice = jostle_choose(&short_io, 65 - (uint32_t)__builtin_clzl(size - 1));
    if (!choice)
        return size;
    const size_t kept = (size - 1) >> (choice - 1);
    jostle_describe("%s at most %lu of %lu bytes", sending ? "writes" : "reads", kept, size);
    return kept;
}

static void cut_vector(struct jostle_event *event, bool sending)
{
    static __thread struct iovec piece;
    const struct iovec *parts = (const struct iovec *)event->args[1];
    const bool valid = event->args[1] >= FIRST_ADDRESS && (int)event->args[2] <= IOV_MAX;
    const int count = valid ? (int)event->args[2] : 0;
    size_t size = 0;
    for (int i = 0; i < count; i++)
        size += parts[i].iov_len;
    const size_t limit = cut(event, sending, size);
    if (limit == size)
        return;
    while (parts->iov_len == 0)
        parts++;
    piece = (struct iovec){parts->iov_base, parts->iov_len < limit ? parts->iov_len : limit};
    event->args[1] = (long)&piece;
    event->args[2] = 1;
}

static void on_call(struct jostle_event *event)
{
    long *args = event->args;
    const long number = event->number;
    const bool sending = number == SYS_write || number == SYS_writev || number == SYS_sendto;
    if (number == SYS_epoll_ctl && (int)args[1] != EPOLL_CTL_DEL && args[3] >= FIRST_ADDRESS)
        *is_exact(args[2]) |= (((const struct epoll_event *)args[3])->events & EPOLLET) != 0;
    else if ((number == SYS_ioctl && (uint32_t)args[1] == FIONREAD) ||
             (number == SYS_recvfrom && (args[3] & MSG_PEEK)))
        *is_exact(args[0]) = true;
    else if (number == SYS_readv || number == SYS_writev)
        cut_vector(event, sending);
    else if (number == SYS_read || number == SYS_write ||
             ((number == SYS_sendto || number == SYS_recvfrom) &&
              !(args[3] & (MSG_WAITALL | MSG_OOB))))
        args[2] = (long)cut(event, sending, (size_t)args[2]);
}
