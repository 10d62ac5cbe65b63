/* A read or a write on a byte stream moves fewer bytes than it asked for, where the runtime says
 * that the call could. */
#include <jostle.h>
#include <sys/syscall.h>
#include <sys/uio.h>

static void on_call(struct jostle_event *event);

JOSTLE_INJECTOR(short_io) = {
    .abi = JOSTLE_ABI,
    .name = "short-io",
    .summary = "a stream socket or a pipe moves only part of a buffer",
    .tier = JOSTLE_WITH_ALL,
    .events = JOSTLE_CALL,
    .on_event = on_call,
};

/* The mildest fault drops one byte, and each further one halves the rest. */
static size_t cut(bool sending, size_t size)
{
    if (size < 2)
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
    const int count = (int)event->args[2];
    size_t size = 0;
    for (int i = 0; i < count; i++)
        size += parts[i].iov_len;
    const size_t limit = cut(sending, size);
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
    const long number = event->number;
    const bool sending = number == SYS_write || number == SYS_writev || number == SYS_sendto;
    if (!event->may_be_short)
        return;
    if (number == SYS_readv || number == SYS_writev)
        cut_vector(event, sending);
    else
        event->args[2] = (long)cut(sending, (size_t)event->args[2]);
}
