/* Build with: -D_FORTIFY_SOURCE=2 */
/* Waiting on pipes, sockets and the other descriptors. */
#include "cases.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/uio.h>

enum { LARGE = 3 << 20 };

static int ends[2];
static unsigned char sent[LARGE], received[LARGE];

static void *send_large(void *size)
{
    const size_t total = (size_t)size;
    const struct iovec parts[] = {{sent, 5000}, {NULL, 0}, {sent + 5000, total - 5000}};
    CHECK(writev(ends[1], parts, 3) == (ssize_t)total && close(ends[1]) == 0);
    return NULL;
}

static void carry(size_t size)
{
    for (size_t i = 0; i < size; i += 997)
        sent[i] = (unsigned char)i;
    const pthread_t sender = start_thread(send_large, (void *)size);
    size_t total = 0;
    for (ssize_t count; (count = read(ends[0], received + total, LARGE - total)) > 0;)
        total += (size_t)count;
    CHECK(total == size && memcmp(sent, received, size) == 0);
    join(sender);
}

CASE(large_pipe_write)
{
    CHECK(pipe(ends) == 0);
    carry(200000);
}

CASE(small_writes_fill_a_pipe)
{
    CHECK(pipe(ends) == 0);
    for (int room = fcntl(ends[1], F_GETPIPE_SZ); room > 0; room -= 512)
        CHECK(write(ends[1], sent, 512) == 512);
    fcntl(ends[1], F_SETFL, O_NONBLOCK);
    FAILS(write(ends[1], sent, 1), EAGAIN);
}

CASE(large_socket_write)
{
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    carry(600000);
}

static int bound_socket(int type, struct sockaddr_in *address)
{
    const int fd = socket(AF_INET, type, 0);
    socklen_t size = sizeof *address;
    *address = (struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    CHECK(bind(fd, address, size) == 0 && getsockname(fd, address, &size) == 0);
    return fd;
}

static void *connect_to(void *address)
{
    ends[1] = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(connect(ends[1], (struct sockaddr_in *)address, sizeof(struct sockaddr_in)) == 0);
    return NULL;
}

static void connect_pair(void)
{
    struct sockaddr_in address;
    const int listener = bound_socket(SOCK_STREAM, &address);
    CHECK(listen(listener, 1) == 0);
    const pthread_t client = start_thread(connect_to, &address);
    ends[0] = accept(listener, NULL, NULL);
    join(client);
}

/* TCP sizes its buffers by the real clock. */
LOOSE_CASE(large_tcp_write)
{
    connect_pair();
    carry(LARGE);
}

/* The kernel drops what overflows the receive buffer, and sends it again 200 ms later. */
LOOSE_CASE(tcp_with_small_buffers)
{
    const int size = 4096;
    connect_pair();
    setsockopt(ends[0], SOL_SOCKET, SO_RCVBUF, &size, sizeof size);
    setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &size, sizeof size);
    carry(80000);
}

static void *write_for_ever(void *end)
{
    while (write(*(int *)end, sent, LARGE) > 0)
        continue;
    return NULL;
}

BROKEN_CASE(both_ends_write)
{
    connect_pair();
    start_thread(write_for_ever, &ends[1]);
    write_for_ever(&ends[0]);
}

static void *answer_pairs(void *unused)
{
    for (char pair[2]; recv(ends[0], pair, 2, MSG_WAITALL) == 2;)
        CHECK(write(ends[0], pair, 1) == 1);
    return unused;
}

/* The pattern that Nagle's algorithm delays. */
VIRTUAL_CASE(write_write_read)
{
    connect_pair();
    const pthread_t server = start_thread(answer_pairs, NULL);
    for (char round = 0, answer; round < 20; round++) {
        CHECK(write(ends[1], &round, 1) == 1 && write(ends[1], &round, 1) == 1);
        CHECK(read(ends[1], &answer, 1) == 1 && answer == round);
    }
    shutdown(ends[1], SHUT_WR);
    join(server);
}

BROKEN_CASE(both_ends_read)
{
    connect_pair();
    start_thread(answer_pairs, NULL);
    CHECK(read(ends[1], received, 1) == 1);
}

CASE(datagrams_and_socket_timeouts)
{
    struct sockaddr_in address, source = {0};
    const int fd = bound_socket(SOCK_DGRAM, &address);
    socklen_t size = sizeof source;
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 20000}, sizeof(struct timeval));
    const int64_t before = milliseconds(CLOCK_MONOTONIC);
    FAILS(recv(fd, received, 9, 0), EAGAIN);
    CHECK(milliseconds(CLOCK_MONOTONIC) - before >= 15);
    CHECK(sendto(fd, "abc", 3, 0, &address, sizeof address) == 3);
    CHECK(recvfrom(fd, received, 2, MSG_TRUNC, &source, &size) == 3);
    CHECK(size == sizeof source && source.sin_port == address.sin_port);
}

static void *write_later(void *unused)
{
    usleep(1000);
    CHECK(eventfd_write(ends[0], 1) == 0);
    return unused;
}

static int wait_in_way(int way, int epoll, int timeout)
{
    struct pollfd request = {ends[0], POLLIN, 0};
    struct epoll_event event;
    struct timeval limit = {timeout / 1000, timeout % 1000 * 1000};
    fd_set set;
    FD_ZERO(&set);
    FD_SET(ends[0], &set);
    if (way == 0)
        return poll(&request, 1, timeout);
    return way == 1 ? epoll_wait(epoll, &event, 1, timeout)
                    : select(ends[0] + 1, &set, NULL, NULL, &limit);
}

CASE(poll_epoll_select)
{
    const int epoll = epoll_create1(0);
    ends[0] = eventfd(0, 0);
    epoll_ctl(epoll, EPOLL_CTL_ADD, ends[0], &(struct epoll_event){EPOLLIN | EPOLLET, {0}});
    for (int way = 0; way < 3; way++) {
        eventfd_t count = 0;
        CHECK(wait_in_way(way, epoll, 2) == 0);
        const pthread_t writer = start_thread(write_later, NULL);
        CHECK(wait_in_way(way, epoll, 60000) == 1);
        CHECK(wait_in_way(way, epoll, 0) == (way != 1));
        CHECK(eventfd_read(ends[0], &count) == 0 && count == 1);
        join(writer);
    }
}

CASE(errors_come_at_once)
{
    struct epoll_event event;
    CHECK(pipe(ends) == 0);
    FAILS(read(ends[1], received, 1), EBADF);
    FAILS(write(ends[0], sent, 1), EBADF);
    FAILS(recv(ends[0], received, 1, 0), ENOTSOCK);
    FAILS(epoll_wait(ends[0], &event, 1, -1), EINVAL);
    FAILS(epoll_wait(999, &event, 1, -1), EBADF);
    FAILS(read(eventfd(0, 0), received, 4), EINVAL);
    FAILS(accept(socket(AF_UNIX, SOCK_STREAM, 0), NULL, NULL), EINVAL);
    FAILS(syscall(SYS_writev, ends[1], 8, 1), EFAULT);
    FAILS(syscall(SYS_open, 8, O_RDONLY), EFAULT);
    FAILS(syscall(SYS_nanosleep, 8, NULL), EFAULT);
    signal(SIGPIPE, SIG_IGN);
    close(ends[0]);
    FAILS(write(ends[1], sent, 1), EPIPE);
}

static void *write_to_fifo(void *unused)
{
    const int fd = open("fifo", O_WRONLY);
    CHECK(write(fd, "x", 1) == 1 && close(fd) == 0);
    return unused;
}

CASE(fifo_opens_meet)
{
    enter_tmpdir();
    CHECK(mkfifo("fifo", 0600) == 0);
    const pthread_t writer = start_thread(write_to_fifo, NULL);
    const int fd = open("fifo", O_RDONLY);
    CHECK(read(fd, received, 9) == 1);
    CHECK(read(fd, received, 9) == 0);
    CHECK(!(fcntl(fd, F_GETFL) & O_NONBLOCK));
    join(writer);
}

BROKEN_CASE(fifo_has_no_writer)
{
    enter_tmpdir();
    CHECK(mkfifo("fifo", 0600) == 0 && open("fifo", O_RDONLY) >= 0);
}

static void *make_folder(void *unused)
{
    CHECK(mkdir("new", 0700) == 0);
    return unused;
}

CASE(file_events)
{
    enter_tmpdir();
    struct pollfd request = {inotify_init(), POLLIN, 0};
    CHECK(inotify_add_watch(request.fd, ".", IN_CREATE) >= 0);
    const pthread_t maker = start_thread(make_folder, NULL);
    CHECK(poll(&request, 1, 60000) == 1 && read(request.fd, received, 999) > 0);
    join(maker);
}

static int count_lines(const char *path, const char *start)
{
    FILE *file = fopen(path, "r");
    int count = 0;
    for (char line[9999]; fgets(line, sizeof line, file);)
        count += strncmp(line, start, strlen(start)) == 0;
    fclose(file);
    return count;
}

VIRTUAL_CASE(four_processors)
{
    cpu_set_t set;
    CHECK(sched_getaffinity(0, sizeof set, &set) == 0 && CPU_COUNT(&set) == 4);
    CHECK(get_nprocs() == 4 && get_nprocs_conf() == 4 && sched_getcpu() < 4);
    CHECK(count_lines("/proc/cpuinfo", "processor") == 4 && count_lines("/proc/stat", "cpu") == 5);
    CPU_ZERO(&set);
    CPU_SET(3, &set);
    FAILS(sched_setaffinity(-1, sizeof set, &set), ESRCH);
    CHECK(sched_setaffinity(0, sizeof set, &set) == 0 && sched_getcpu() == 3);
    CHECK(sched_getaffinity(0, sizeof set, &set) == 0 && CPU_COUNT(&set) == 1);
}
