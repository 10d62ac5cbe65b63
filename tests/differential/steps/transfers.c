/* Calls that any descriptor takes, and those of pipes. */
#include "stage.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

/* Pipes hold two pages here, and Unix sockets about as much. */
static const struct word sizes[] = {NAMED(0),   NAMED(1),    NAMED(8),    NAMED(8),    NAMED(128),
                                    NAMED(128), NAMED(4096), NAMED(5000), NAMED(20000)};
static const struct word amounts[] = {NAMED(0), NAMED(1), NAMED(1), NAMED(2), WORD("most", -2)};
static const struct word switches[] = {WORD("on", 1), WORD("off", 0)};
static const struct word pipe_sizes[] = {NAMED(4096), NAMED(32768)};
static const struct word fifo_modes[] = {NAMED(O_RDONLY),
                                         NAMED(O_WRONLY),
                                         NAMED(O_RDONLY),
                                         NAMED(O_WRONLY),
                                         NAMED(O_RDWR),
                                         NAMED(O_RDONLY | O_NONBLOCK),
                                         NAMED(O_WRONLY | O_NONBLOCK)};

static long read_bytes(const int32_t *a)
{
    const long result = read(a[0], receiving_buffer(), (size_t)a[1]);
    note_received(result, a[1]);
    if (result > 0 && a[0] == SIGNALS) {
        const struct signalfd_siginfo *info = receiving_buffer();
        set_detail(info->ssi_code * 100 + (int)info->ssi_signo);
    }
    return result;
}

static long write_bytes(const int32_t *a)
{
    return write(a[0], bytes_to_send(a[1]), size_for(a[0], a[1]));
}

static const struct iovec *in_halves(char *bytes, size_t size)
{
    static __thread struct iovec halves[2];
    halves[0] = (struct iovec){bytes, size / 2};
    halves[1] = (struct iovec){bytes + size / 2, size - size / 2};
    return halves;
}

static long read_halves(const int32_t *a)
{
    return note_received(readv(a[0], in_halves(receiving_buffer(), (size_t)a[1]), 2), a[1]);
}

static long write_halves(const int32_t *a)
{
    return writev(a[0], in_halves(bytes_to_send(a[1]), size_for(a[0], a[1])), 2);
}

static long read_at_position(const int32_t *a)
{
    const struct iovec *halves = in_halves(receiving_buffer(), (size_t)a[1]);
    return note_received(preadv2(a[0], halves, 2, -1, 0), a[1]);
}

static long write_at_position(const int32_t *a)
{
    return pwritev2(a[0], in_halves(bytes_to_send(a[1]), size_for(a[0], a[1])), 2, -1, 0);
}

static long add_to_counter(const int32_t *a)
{
    return eventfd_write(a[0], (eventfd_t)(int64_t)a[1]);
}

static long close_descriptor(const int32_t *a)
{
    return close(a[0]);
}

static long copy_to_spare(const int32_t *a)
{
    return place_descriptor(dup(a[0]), SPARE);
}

static long replace_with_spare(const int32_t *a)
{
    return dup2(SPARE, a[0]);
}

static long set_flag(int fd, int flag, bool on)
{
    const int flags = fcntl(fd, F_GETFL);
    return flags < 0 ? -1 : fcntl(fd, F_SETFL, on ? flags | flag : flags & ~flag);
}

static long set_nonblocking(const int32_t *a)
{
    return set_flag(a[0], O_NONBLOCK, a[1]);
}

static long ask_for_sigio(const int32_t *a)
{
    return fcntl(a[0], F_SETOWN, getpid()) ? -1 : set_flag(a[0], O_ASYNC, true);
}

static long count_queued(const int32_t *a)
{
    int queued = 0;
    return ioctl(a[0], FIONREAD, &queued) ? -1 : queued;
}

static long resize_pipe(const int32_t *a)
{
    return fcntl(a[0], F_SETPIPE_SZ, a[1]);
}

static long open_fifo(const int32_t *a)
{
    const int fd = open(stage->fifo, a[0]);
    if (fd >= 0)
        set_detail(fcntl(fd, F_GETFL));
    return place_descriptor(fd, (a[0] & O_ACCMODE) == O_WRONLY ? FIFO_OUT : FIFO_IN);
}

/* Only between pipes: while a splice waits for a socket, Linux keeps its pipe locked. */
static long splice_to_relay(const int32_t *a)
{
    return splice(a[0], NULL, RELAY_OUT, NULL, (size_t)a[1], 0);
}

static long splice_from_relay(const int32_t *a)
{
    return splice(RELAY_IN, NULL, a[0], NULL, size_for(a[0], a[1]), 0);
}

static long tee_to_relay(const int32_t *a)
{
    return tee(a[0], RELAY_OUT, (size_t)a[1], 0);
}

static long splice_to_memory(const int32_t *a)
{
    const struct iovec all = {receiving_buffer(), (size_t)a[1]};
    return note_received(vmsplice(a[0], &all, 1, 0), a[1]);
}

static long send_file(const int32_t *a)
{
    return sendfile(a[0], FILE_A, &(off_t){0}, size_for(a[0], a[1]));
}

static long read_watch(const int32_t *a)
{
    (void)a;
    return read(WATCH, receiving_buffer(), PAGE);
}

static long write_file(const int32_t *a)
{
    (void)a;
    return pwrite(FILE_A, "", 1, 0);
}

static long change_file_mode(const int32_t *a)
{
    (void)a;
    return chmod(stage->file, 0600);
}

#define FROM(traits)                                 \
    {                                                \
        DESCRIPTORS(READS | (traits)), DOMAIN(sizes) \
    }
#define TO(traits)                                    \
    {                                                 \
        DESCRIPTORS(WRITES | (traits)), DOMAIN(sizes) \
    }

const struct call transfer_calls[] = {
    {"read", read_bytes, 20, WAITS_FOR_INPUT, 0, FROM(0)},
    {"write", write_bytes, 24, WAITS_FOR_ROOM, 0, TO(0)},
    {"readv", read_halves, 2, WAITS_FOR_INPUT, 0, FROM(0)},
    {"writev", write_halves, 2, WAITS_FOR_ROOM, 0, TO(0)},
    {"preadv2", read_at_position, 1, WAITS_FOR_INPUT, 0, FROM(0)},
    {"pwritev2", write_at_position, 1, WAITS_FOR_ROOM, 0, TO(0)},
    {"add", add_to_counter, 20, WAITS_FOR_ROOM, 0, {DESCRIPTORS(COUNTS), DOMAIN(amounts)}},
    {"close", close_descriptor, 4, NEVER_WAITS, 0, {DESCRIPTORS(0)}},
    {"dup", copy_to_spare, 4, NEVER_WAITS, TOPIC_PIPE | TOPIC_STREAM, {DESCRIPTORS(POLLS)}},
    {"dup2", replace_with_spare, 2, NEVER_WAITS, TOPIC_PIPE | TOPIC_STREAM, {DESCRIPTORS(TRAVELS)}},
    {"nonblocking", set_nonblocking, 2, NEVER_WAITS, 0, {DESCRIPTORS(POLLS), DOMAIN(switches)}},
    {"async", ask_for_sigio, 3, NEVER_WAITS, TOPIC_SIGNAL, {DESCRIPTORS(READS | IS_PIPE)}},
    {"async-socket", ask_for_sigio, 3, NEVER_WAITS, TOPIC_SIGNAL, {DESCRIPTORS(READS | IS_SOCKET)}},
    {"queued", count_queued, 1, NEVER_WAITS, 0, {DESCRIPTORS(READS)}},
    {"resize", resize_pipe, 1, NEVER_WAITS, 0, {DESCRIPTORS(IS_PIPE), DOMAIN(pipe_sizes)}},
    {"open-fifo", open_fifo, 40, WAITS_ALONE, TOPIC_FIFO, {DOMAIN(fifo_modes)}},
    {"splice-from", splice_to_relay, 10, WAITS_FOR_INPUT, TOPIC_SPLICE, FROM(IS_PIPE)},
    {"splice-to", splice_from_relay, 10, WAITS_FOR_INPUT, TOPIC_SPLICE, TO(IS_PIPE)},
    {"tee", tee_to_relay, 3, WAITS_FOR_INPUT, TOPIC_SPLICE, FROM(IS_PIPE)},
    {"vmsplice", splice_to_memory, 2, WAITS_FOR_INPUT, TOPIC_SPLICE, FROM(IS_PIPE)},
    {"sendfile", send_file, 5, WAITS_FOR_ROOM, TOPIC_SPLICE, TO(0)},
    {"read-watch", read_watch, 10, WAITS_FOR_INPUT, TOPIC_INOTIFY, {{0}}},
    {"write-file", write_file, 10, NEVER_WAITS, TOPIC_INOTIFY, {{0}}},
    {"chmod-file", change_file_mode, 5, NEVER_WAITS, TOPIC_INOTIFY, {{0}}},
    {0},
};
