/* Pipes and sockets do what the kernel's do. */
#include "waits.h"

#include <netinet/tcp.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <sys/un.h>

static void *read_one(void *unused)
{
    sleeper = gettid();
    CHECK(read(ends[0], buffer, 1) == 1);
    return unused;
}

static void *linger(void *unused)
{
    pause();
    return unused;
}

CASE(a_held_file_stays_open_only_for_its_call)
{
    int others[2];
    CHECK(pipe(others) == 0 && pipe(ends) == 0);
    signal(SIGPIPE, SIG_IGN);
    const pthread_t thread = start_sleeper(read_one);
    CHECK(dup2(others[0], ends[0]) == ends[0] && close_range(ends[1] + 1, ~0U, 0) == 0);
    const pid_t child = start_child(linger, NULL);
    await_sleep(child);
    CHECK(write(ends[1], "x", 1) == 1);
    join(thread);
    FAILS(write(ends[1], "x", 1), EPIPE);
    CHECK(kill(child, SIGKILL) == 0 && reap(child));
}

CASE(a_large_write_fills_the_last_page)
{
    CHECK(pipe(ends) == 0 && write(ends[1], buffer, 100) == 100);
    const ssize_t room = fcntl(ends[1], F_GETPIPE_SZ) - 100;
    CHECK(write(ends[1], buffer, room) == room);
}

static void *write_large(void *unused)
{
    sleeper = gettid();
    const ssize_t count = write(ends[1], buffer, LARGE);
    CHECK(count > 0 && count < LARGE);
    return unused;
}

CASE(a_handler_ends_a_partial_write)
{
    handle(SIGUSR1, interrupt, SA_RESTART);
    CHECK(pipe(ends) == 0);
    const pthread_t thread = start_sleeper(write_large);
    CHECK(pthread_kill(thread, SIGUSR1) == 0);
    join(thread);
}

static void *receive_nothing(void *unused)
{
    sleeper = gettid();
    CHECK(recv(ends[0], buffer, 1, 0) == 0);
    return unused;
}

CASE(shutdown_ends_a_datagram_receive)
{
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    const pthread_t thread = start_sleeper(receive_nothing);
    CHECK(shutdown(ends[0], SHUT_RD) == 0);
    join(thread);
}

CASE(a_receive_waits_for_the_low_water_mark)
{
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    CHECK(setsockopt(ends[0], SOL_SOCKET, SO_RCVLOWAT, &(int){3}, sizeof(int)) == 0);
    expect_both_halves();
}

static void *read_all(void *unused)
{
    CHECK(recv(ends[0], buffer, LARGE, MSG_WAITALL) == LARGE);
    return unused;
}

CASE(sendfile_sends_all)
{
    const int file = memfd_create("data", 0);
    CHECK(ftruncate(file, LARGE) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    const pthread_t thread = start_thread(read_all, NULL);
    CHECK(sendfile(ends[1], file, NULL, LARGE) == LARGE);
    join(thread);
}

CASE(a_peek_gives_what_came_before_its_timeout)
{
    connect_over_tcp();
    CHECK(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, MOMENT},
                     sizeof(struct timeval)) == 0);
    CHECK(write(ends[1], "ab", 2) == 2 && recv(ends[0], buffer, 4, MSG_PEEK | MSG_WAITALL) == 2);
    CHECK(recv(ends[0], buffer, 4, MSG_WAITALL) == 2);
}

CASE(a_packet_keeps_the_time_of_its_sending)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct timespec))];
    struct msghdr message = {.msg_iov = &(struct iovec){buffer, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    struct timespec stamp;
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    CHECK(setsockopt(ends[0], SOL_SOCKET, SO_TIMESTAMPNS, &(int){1}, sizeof(int)) == 0);
    const int64_t before = milliseconds(CLOCK_REALTIME);
    CHECK(send(ends[1], "x", 1, 0) == 1);
    const int64_t after = milliseconds(CLOCK_REALTIME);
    CHECK(usleep(2 * MOMENT) == 0 && send(ends[1], "y", 1, 0) == 1 &&
          recvmsg(ends[0], &message, 0) == 1);
    memcpy(&stamp, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof stamp);
    const int64_t sent = stamp.tv_sec * 1000 + stamp.tv_nsec / 1000000;
    CHECK(sent >= before && sent <= after);
}

static char first[1], second[1], unwanted[1];
static struct iovec halves[] = {{first, 1}, {second, 1}};

static void *read_halves(void *unused)
{
    sleeper = gettid();
    CHECK(readv(ends[0], halves, 2) == 2);
    return unused;
}

CASE(readv_reads_its_list_once)
{
    CHECK(pipe(ends) == 0);
    const pthread_t thread = start_sleeper(read_halves);
    halves[1].iov_base = unwanted;
    CHECK(write(ends[1], "ab", 2) == 2);
    join(thread);
    CHECK(*second == 'b' && !*unwanted);
}

static struct sockaddr_un name;
static socklen_t name_size = sizeof name;

static void *connect_by_name(void *unused)
{
    const int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    sleeper = gettid();
    CHECK(connect(fd, &name, name_size) == 0 || errno == ECONNREFUSED);
    return unused;
}

static pthread_t wait_behind_full_backlog(void)
{
    ends[0] = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK(bind(ends[0], &(struct sockaddr_un){.sun_family = AF_UNIX}, sizeof(sa_family_t)) == 0);
    CHECK(getsockname(ends[0], &name, &name_size) == 0 && listen(ends[0], 0) == 0);
    connect_by_name(NULL);
    sleeper = 0;
    return start_sleeper(connect_by_name);
}

CASE(closing_a_listener_wakes_its_clients)
{
    const pthread_t client = wait_behind_full_backlog();
    CHECK(close(ends[0]) == 0);
    join(client);
}

BROKEN_CASE(shutting_a_listener_down_is_to_wake_its_clients)
{
    const pthread_t client = wait_behind_full_backlog();
    CHECK(shutdown(ends[0], SHUT_RDWR) == 0);
    join(client);
}

LOOSE_CASE(a_silent_client_is_accepted_in_the_end)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    const int listener = socket(AF_INET, SOCK_STREAM, 0), seconds = 1;
    CHECK(setsockopt(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, &seconds, sizeof seconds) == 0);
    CHECK(bind(listener, &address, size) == 0 && listen(listener, 1) == 0);
    const int64_t start = milliseconds(CLOCK_MONOTONIC);
    CHECK(getsockname(listener, &address, &size) == 0);
    CHECK(connect(socket(AF_INET, SOCK_STREAM, 0), &address, size) == 0);
    CHECK(accept(listener, NULL, NULL) >= 0 && milliseconds(CLOCK_MONOTONIC) - start >= 900);
}

CASE(corked_data_comes_late)
{
    connect_over_tcp();
    const int64_t start = milliseconds(CLOCK_MONOTONIC);
    CHECK(send(ends[1], "x", 1, MSG_MORE) == 1 && read(ends[0], buffer, 1) == 1);
    CHECK(milliseconds(CLOCK_MONOTONIC) - start >= 150);
}
