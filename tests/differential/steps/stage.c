#include "stage.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

struct stage *stage;
__thread struct actor *self;

enum {
    INPUT = READS | POLLS,
    OUTPUT = WRITES | POLLS,
    SOCKET = READS | WRITES | POLLS | IS_SOCKET,
    UNIX_STREAM = SOCKET | IS_UNIX | IS_STREAM
};

const struct word descriptor_words[DESCRIPTOR_COUNT] = {
    {"pipe.in", PIPE_IN, TOPIC_PIPE, INPUT | IS_PIPE | TRAVELS},
    {"pipe.out", PIPE_OUT, TOPIC_PIPE, OUTPUT | IS_PIPE | TRAVELS},
    {"relay.in", RELAY_IN, TOPIC_SPLICE, INPUT | IS_PIPE},
    {"relay.out", RELAY_OUT, TOPIC_SPLICE, OUTPUT | IS_PIPE},
    {"fifo.in", FIFO_IN, TOPIC_FIFO, INPUT | IS_PIPE},
    {"fifo.out", FIFO_OUT, TOPIC_FIFO, OUTPUT | IS_PIPE},
    {"stream.a", STREAM_A, TOPIC_STREAM, UNIX_STREAM},
    {"stream.b", STREAM_B, TOPIC_STREAM, UNIX_STREAM},
    {"packet.a", PACKET_A, TOPIC_PACKET, SOCKET | IS_UNIX},
    {"packet.b", PACKET_B, TOPIC_PACKET, SOCKET | IS_UNIX},
    {"datagram.a", DATAGRAM_A, TOPIC_DATAGRAM, SOCKET | IS_UNIX},
    {"datagram.b", DATAGRAM_B, TOPIC_DATAGRAM, SOCKET | IS_UNIX},
    {"mailbox", MAILBOX, TOPIC_MAILBOX, INPUT | IS_SOCKET},
    {"sender", SENDER, TOPIC_MAILBOX, POLLS | IS_SOCKET},
    {"listener", LISTENER, TOPIC_LISTENER, POLLS | IS_SOCKET | LISTENS},
    {"client", CLIENT, TOPIC_LISTENER, UNIX_STREAM},
    {"server", SERVER, TOPIC_LISTENER, UNIX_STREAM},
    {"tcp.listener", TCP_LISTENER, TOPIC_TCP_LISTENER, POLLS | IS_SOCKET | LISTENS},
    {"tcp.client", TCP_CLIENT, TOPIC_TCP_LISTENER, SOCKET | IS_STREAM},
    {"tcp.server", TCP_SERVER, TOPIC_TCP_LISTENER, SOCKET | IS_STREAM},
    {"tcp.a", TCP_A, TOPIC_TCP, SOCKET | IS_STREAM},
    {"tcp.b", TCP_B, TOPIC_TCP, SOCKET | IS_STREAM},
    {"udp.a", UDP_A, TOPIC_UDP, SOCKET},
    {"udp.b", UDP_B, TOPIC_UDP, SOCKET},
    {"event", EVENT, TOPIC_EVENT, INPUT | COUNTS | TRAVELS},
    {"counter", COUNTER, TOPIC_EVENT, INPUT | COUNTS},
    {"timer", TIMER, TOPIC_TIMERFD, INPUT | TRAVELS},
    {"signals", SIGNALS, TOPIC_SIGNALFD, INPUT},
    {"watch", WATCH, TOPIC_INOTIFY, POLLS},
    {"queue", QUEUE, TOPIC_POSIX_QUEUE, POLLS},
    {"child", CHILD, TOPIC_LIFE | TOPIC_POLL, POLLS},
    {"epoll", EPOLL, TOPIC_EPOLL, POLLS | IS_EPOLL},
    {"outer", OUTER_EPOLL, TOPIC_EPOLL | TOPIC_POLL, POLLS | IS_EPOLL},
    {"file.a", FILE_A, TOPIC_FILE_LOCK, IS_FILE},
    {"file.b", FILE_B, TOPIC_FILE_LOCK, IS_FILE},
    {"spare", SPARE, TOPIC_PIPE | TOPIC_STREAM, READS | WRITES | POLLS},
};

const struct word timeout_words[8] = {
    WORD("forever", FOREVER),      WORD("forever", FOREVER),      WORD("forever", FOREVER),
    WORD("forever", FOREVER),      WORD("forever", FOREVER),      WORD("0", 0),
    {"soon", SOON, TOPIC_SOON, 0}, {"hour", HOUR, TOPIC_HOUR, 0},
};

const struct word actor_words[MAX_ACTORS] = {
    WORD("A", 0),
    WORD("B", 1),
    {"C", 2, TOPIC_THIRD_ACTOR, 0},
};

struct timespec *relative_time(int32_t timeout)
{
    static __thread struct timespec time;
    time = (struct timespec){timeout == HOUR ? HOUR : 0, timeout == SOON ? SOON * 1000 : 0};
    return timeout == FOREVER ? NULL : &time;
}

struct timespec *absolute_time(clockid_t clock, int32_t timeout)
{
    struct timespec now, *time = relative_time(timeout);
    if (time) {
        clock_gettime(clock, &now);
        const long nanoseconds = now.tv_nsec + time->tv_nsec;
        *time = (struct timespec){now.tv_sec + time->tv_sec + nanoseconds / 1000000000,
                                  nanoseconds % 1000000000};
    }
    return time;
}

int milliseconds(int32_t timeout)
{
    return timeout == HOUR ? HOUR * 1000 : timeout == SOON ? 1 : timeout;
}

int32_t rounded_minutes(time_t seconds)
{
    return (int32_t)((seconds + 30) / 60);
}

long place_descriptor(long fd, int number)
{
    if (fd < 0 || dup2((int)fd, number) < 0)
        return -1;
    return close((int)fd);
}

void set_detail(long detail)
{
    self->outcome.detail = (int32_t)detail;
}

long from_error(int error)
{
    errno = error;
    return error ? -1 : 0;
}

static unsigned char buffers[MAX_ACTORS][MAX_TRANSFER];

void *bytes_to_send(int32_t size)
{
    return memset(buffers[self - stage->actors], self->outcome.step + 1, (size_t)size);
}

void *receiving_buffer(void)
{
    return buffers[self - stage->actors];
}

long note_received(long result, int32_t size)
{
    const unsigned char *bytes = receiving_buffer();
    if (result > 0 && result <= size)
        set_detail(bytes[0] * 100 + bytes[result - 1]);
    return result;
}

size_t size_for(int fd, int32_t size)
{
    enum { TCP_SIZE = 100 };
    const bool tcp = (fd >= TCP_LISTENER && fd <= TCP_B) || fd == SPARE;
    return (size_t)(tcp && size > TCP_SIZE ? TCP_SIZE : size);
}

void stage_pause(void)
{
    /* One yield may not reach an actor that was told to give way. */
    enum { YIELDS = 8 };
    for (unsigned i = 0; i < YIELDS && stage->program->pauses; i++)
        sched_yield();
}
