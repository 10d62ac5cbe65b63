#include "stage.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static const struct word sizes[] = {NAMED(0), NAMED(1),   NAMED(8),
                                    NAMED(8), NAMED(100), NAMED(5000)};
static const struct word receive_flags[] = {
    NAMED(0),           NAMED(MSG_PEEK),     NAMED(MSG_WAITALL),
    NAMED(MSG_WAITALL), NAMED(MSG_DONTWAIT), NAMED(MSG_PEEK | MSG_WAITALL),
    NAMED(MSG_OOB)};
static const struct word send_flags[] = {NAMED(0), NAMED(MSG_DONTWAIT), NAMED(MSG_NOSIGNAL),
                                         NAMED(MSG_OOB)};
static const struct word batch_flags[] = {NAMED(0), NAMED(MSG_WAITFORONE), NAMED(MSG_DONTWAIT)};
static const struct word directions[] = {NAMED(SHUT_RD), NAMED(SHUT_WR), NAMED(SHUT_RDWR)};
static const struct word limits[] = {{"soon", SOON, TOPIC_SOON, 0}, {"hour", HOUR, TOPIC_HOUR, 0}};
static const struct word marks[] = {NAMED(1), NAMED(10)};
static const struct word counts[] = {NAMED(1), NAMED(2), NAMED(12)};
static const struct word socket_flags[] = {NAMED(0), NAMED(0), NAMED(0), NAMED(SOCK_NONBLOCK)};

enum { MAX_BATCH = 12, BATCH_MESSAGE = 8 };

static long receive(const int32_t *a)
{
    return note_received(recv(a[0], receiving_buffer(), (size_t)a[1], a[2]), a[1]);
}

static long send_bytes(const int32_t *a)
{
    return send(a[0], bytes_to_send(a[1]), size_for(a[0], a[1]), a[2]);
}

static long send_to_mailbox(const int32_t *a)
{
    return sendto(SENDER, bytes_to_send(a[0]), (size_t)a[0], 0, (struct sockaddr *)&stage->mailbox,
                  sizeof stage->mailbox);
}

/* Makes the call `make` with a timeout on its socket. */
static long with_timeout(long (*make)(const int32_t *), const int32_t *a, int option, int32_t limit)
{
    const struct timeval time = {limit == HOUR ? HOUR : 0, limit == SOON ? SOON : 0}, none = {0};
    if (setsockopt(a[0], SOL_SOCKET, option, &time, sizeof time))
        return -1;
    const long result = make(a);
    const int error = errno;
    setsockopt(a[0], SOL_SOCKET, option, &none, sizeof none);
    errno = error;
    return result;
}

static long receive_timed(const int32_t *a)
{
    return with_timeout(receive, (const int32_t[]){a[0], a[1], 0}, SO_RCVTIMEO, a[2]);
}

static long send_timed(const int32_t *a)
{
    return with_timeout(send_bytes, (const int32_t[]){a[0], a[1], 0}, SO_SNDTIMEO, a[2]);
}

static struct mmsghdr *batch_of(char *bytes)
{
    static __thread struct mmsghdr messages[MAX_BATCH];
    static __thread struct iovec parts[MAX_BATCH];
    for (size_t i = 0; i < MAX_BATCH; i++) {
        parts[i] = (struct iovec){bytes + i * BATCH_MESSAGE, BATCH_MESSAGE};
        messages[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &parts[i], .msg_iovlen = 1}};
    }
    return messages;
}

/* As if it had lost its processor until another actor sent something. If none does in this step,
 * the row has a detail that agrees with nothing. True if it had to wait. */
static bool await_message(int fd)
{
    struct pollfd input = {.fd = fd, .events = POLLIN};
    if (poll(&input, 1, 0) != 0)
        return false;
    set_detail(INT32_MIN);
    poll(&input, 1, -1);
    set_detail(0);
    return true;
}

/* After its first message sendmmsg waits as a single call does, except that it never restarts. */
static int flags_for_later_messages(bool sends)
{
    const uint32_t signalling = TOPIC_SIGNAL | TOPIC_LIFE | TOPIC_TIMER | TOPIC_POSIX_QUEUE;
    return sends && !(program_topics(stage->program) & signalling) ? 0 : MSG_DONTWAIT;
}

/* The kernel's own loop, with pauses. Where single calls cannot wait or fail after the first
 * message as that does, the step gets an error that agrees with nothing. */
static long move_with_pauses(int fd, struct mmsghdr *messages, long wanted, int flags, bool sends)
{
    bool has_awaited = false;
    for (long count = 0; count < wanted; count++, flags = flags_for_later_messages(sends)) {
        const long result = sends ? sendmmsg(fd, &messages[count], 1, flags)
                                  : recvmmsg(fd, &messages[count], 1, flags, NULL);
        if (result < 0 && count == 0)
            return result;
        if (result < 0 && !sends && errno == EAGAIN)
            return count;
        if (result < 0) {
            errno = ENOTRECOVERABLE;
            return result;
        }
        if (stage->program->pauses != PAUSES_AWAITING)
            stage_pause();
        else if (!has_awaited && count + 1 < wanted)
            has_awaited = await_message(fd);
    }
    return wanted;
}

static long receive_batch(const int32_t *a)
{
    struct mmsghdr *messages = batch_of(receiving_buffer());
    const long result = stage->program->pauses && ((a[2] & (MSG_DONTWAIT | MSG_WAITFORONE)) ||
                                                   (fcntl(a[0], F_GETFL) & O_NONBLOCK))
                            ? move_with_pauses(a[0], messages, a[1], a[2], false)
                            : recvmmsg(a[0], messages, (unsigned)a[1], a[2], NULL);
    if (result > 0)
        set_detail(messages[result - 1].msg_len);
    return result;
}

static long send_batch(const int32_t *a)
{
    struct mmsghdr *messages = batch_of(bytes_to_send(MAX_BATCH * BATCH_MESSAGE));
    return stage->program->pauses == PAUSES_SENDING
               ? move_with_pauses(a[0], messages, a[1], 0, true)
               : sendmmsg(a[0], messages, (unsigned)a[1], 0);
}

static long send_batch_to_mailbox(const int32_t *a)
{
    struct mmsghdr *messages = batch_of(bytes_to_send(MAX_BATCH * BATCH_MESSAGE));
    for (size_t i = 0; i < MAX_BATCH; i++) {
        messages[i].msg_hdr.msg_name = &stage->mailbox;
        messages[i].msg_hdr.msg_namelen = sizeof stage->mailbox;
    }
    return sendmmsg(SENDER, messages, (unsigned)a[0], 0);
}

union one_descriptor {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
};

static long send_descriptor(const int32_t *a)
{
    union one_descriptor control = {.header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &a[1], sizeof(int));
    struct iovec byte = {bytes_to_send(1), 1};
    const struct msghdr message = {.msg_iov = &byte,
                                   .msg_iovlen = 1,
                                   .msg_control = &control,
                                   .msg_controllen = sizeof control};
    return sendmsg(a[0], &message, 0);
}

/* A descriptor that comes becomes the spare one. */
static long receive_descriptor(const int32_t *a)
{
    union one_descriptor control = {0};
    struct iovec all = {receiving_buffer(), (size_t)a[1]};
    struct msghdr message = {.msg_iov = &all,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    const long result = recvmsg(a[0], &message, a[2]);
    if (result < 0)
        return result;
    set_detail((long)message.msg_controllen * 1000 + message.msg_flags);
    if (message.msg_controllen) {
        int fd;
        memcpy(&fd, CMSG_DATA(&control.header), sizeof fd);
        place_descriptor(fd, SPARE);
    }
    return result;
}

static bool is_shutdown_unacknowledged(int fd)
{
    struct tcp_info info = {0};
    getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return info.tcpi_state == TCP_FIN_WAIT1 && info.tcpi_unacked;
}

static long shut_down(const int32_t *a)
{
    if (shutdown(a[0], a[1]))
        return -1;
    /* If it slept, the director would go on to the next step. */
    while (stage->program->pauses == PAUSES_SHUTTING && is_shutdown_unacknowledged(a[0]))
        sched_yield();
    return 0;
}

static long set_low_water(const int32_t *a)
{
    return setsockopt(a[0], SOL_SOCKET, SO_RCVLOWAT, &a[1], sizeof a[1]);
}

static long reset(const int32_t *a)
{
    const struct linger at_once = {.l_onoff = 1};
    return setsockopt(a[0], SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once) ? -1 : close(a[0]);
}

static long connect_client(const int32_t *a)
{
    const int client = a[0] + 1;
    if (a[0] == LISTENER)
        return place_descriptor(socket(AF_UNIX, SOCK_STREAM | a[1], 0), client)
                   ? -1
                   : connect(client, (struct sockaddr *)&stage->listener, sizeof stage->listener);
    if (place_descriptor(socket(AF_INET, SOCK_STREAM | a[1], 0), client) ||
        setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)))
        return -1;
    return connect(client, (struct sockaddr *)&stage->tcp_listener, sizeof stage->tcp_listener);
}

static long accept_client(const int32_t *a)
{
    return place_descriptor(accept(a[0], NULL, NULL), a[0] + 2);
}

static long accept_timed(const int32_t *a)
{
    return with_timeout(accept_client, a, SO_RCVTIMEO, a[1]);
}

#define INPUT DESCRIPTORS(IS_SOCKET | READS)
#define OUTPUT DESCRIPTORS(IS_SOCKET | WRITES)

/* clang-format off */
const struct call socket_calls[] = {
    {"recv", receive, 12, WAITS_FOR_INPUT, 0, {INPUT, DOMAIN(sizes), DOMAIN(receive_flags)}},
    {"send", send_bytes, 8, WAITS_FOR_ROOM, 0, {OUTPUT, DOMAIN(sizes), DOMAIN(send_flags)}},
    {"recv-timed", receive_timed, 1, WAITS_FOR_INPUT, 0, {INPUT, DOMAIN(sizes), DOMAIN(limits)}},
    {"send-timed", send_timed, 1, WAITS_FOR_ROOM, 0, {OUTPUT, DOMAIN(sizes), DOMAIN(limits)}},
    {"recvmmsg", receive_batch, 2, WAITS_FOR_INPUT, 0,
     {INPUT, DOMAIN(counts), DOMAIN(batch_flags)}},
    {"sendmmsg", send_batch, 2, WAITS_FOR_ROOM, 0, {OUTPUT, DOMAIN(counts)}},
    {"sendto-mailbox", send_to_mailbox, 24, WAITS_FOR_ROOM, TOPIC_MAILBOX, {DOMAIN(sizes)}},
    {"sendmmsg-mailbox", send_batch_to_mailbox, 8, WAITS_FOR_ROOM, TOPIC_MAILBOX, {DOMAIN(counts)}},
    {"send-descriptor", send_descriptor, 5, WAITS_FOR_ROOM, 0,
     {DESCRIPTORS(IS_UNIX), DESCRIPTORS(TRAVELS)}},
    {"recvmsg", receive_descriptor, 5, WAITS_FOR_INPUT, 0,
     {DESCRIPTORS(IS_UNIX), DOMAIN(sizes), DOMAIN(receive_flags)}},
    {"shutdown", shut_down, 3, NEVER_WAITS, 0, {DESCRIPTORS(IS_SOCKET), DOMAIN(directions)}},
    {"low-water", set_low_water, 1, NEVER_WAITS, 0, {DESCRIPTORS(IS_STREAM), DOMAIN(marks)}},
    {"reset", reset, 1, NEVER_WAITS, 0, {DESCRIPTORS(IS_STREAM)}},
    {"connect", connect_client, 40, WAITS_FOR_ROOM, 0,
     {DESCRIPTORS(LISTENS), DOMAIN(socket_flags)}},
    {"accept", accept_client, 35, WAITS_FOR_INPUT, 0, {DESCRIPTORS(LISTENS)}},
    {"accept-timed", accept_timed, 2, WAITS_FOR_INPUT, 0, {DESCRIPTORS(LISTENS), DOMAIN(limits)}},
    {0},
};
/* clang-format on */
