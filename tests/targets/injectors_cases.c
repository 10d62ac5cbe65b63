/* Programs that one injector should break, and their correct neighbours. */
#include "cases.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>

static int ends[2];
static char buffer[20000];

/* stall */

__attribute__((noinline)) void use_lease(int64_t expiry);
void use_lease(int64_t expiry)
{
    CHECK(milliseconds(CLOCK_MONOTONIC) < expiry);
}

BROKEN_CASE(trusts_a_lease)
{
    use_lease(milliseconds(CLOCK_MONOTONIC) + 3000);
}

/* eintr and signal */

static volatile sig_atomic_t busy;

static void require_idle(int signal)
{
    (void)signal;
    CHECK(!busy);
}

static void *write_later(void *unused)
{
    while (usleep(1000) != 0)
        continue;
    CHECK(write(ends[1], "x", 1) == 1);
    return unused;
}

static void read_once(void)
{
    CHECK(pipe(ends) == 0);
    start_thread(write_later, NULL);
    CHECK(read(ends[0], buffer, 1) == 1);
}

BROKEN_CASE(reads_once_with_a_handler)
{
    handle(SIGUSR1, require_idle, 0);
    read_once();
}

CASE(reads_once_with_no_handler)
{
    read_once();
}

CASE(reads_once_with_sa_restart)
{
    handle(SIGUSR1, require_idle, SA_RESTART);
    read_once();
}

CASE(reads_once_with_the_signal_blocked)
{
    handle(SIGUSR1, require_idle, 0);
    block(SIGUSR1);
    read_once();
}

static void work(void)
{
    busy = true;
    busy = false;
}

BROKEN_CASE(works_under_a_timer)
{
    handle(SIGALRM, require_idle, 0);
    alarm(3);
    work();
}

BROKEN_CASE(works_under_a_handler)
{
    handle(SIGUSR1, require_idle, 0);
    work();
}

CASE(works_under_a_distant_watchdog)
{
    handle(SIGALRM, require_idle, 0);
    alarm(60);
    work();
}

/* short-io */

BROKEN_CASE(trusts_a_stream)
{
    CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    CHECK(writev(ends[1], (struct iovec[]){{buffer, 0}, {buffer, 8}}, 2) == 8);
}

BROKEN_CASE(trusts_a_large_pipe_write)
{
    handle(SIGUSR1, require_idle, SA_RESTART);
    CHECK(pipe(ends) == 0 && write(ends[1], buffer, sizeof buffer) == sizeof buffer);
}

CASE(trusts_only_what_is_promised)
{
    /* With no handler, nothing can cut a write that blocks. */
    CHECK(pipe(ends) == 0 && write(ends[1], buffer, sizeof buffer) == sizeof buffer);
    for (ssize_t left = sizeof buffer; left > 0;)
        left -= read(ends[0], buffer, sizeof buffer);
    CHECK(write(ends[1], buffer, 16) == 16 && read(ends[0], buffer, sizeof buffer) == 16);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && write(ends[1], buffer, 32) == 32);
    struct msghdr peek = {.msg_iov = &(struct iovec){buffer, 64}, .msg_iovlen = 1};
    CHECK(recvmsg(ends[0], &peek, MSG_PEEK) == 32 && read(dup(ends[0]), buffer, 32) == 32);
    CHECK(pipe(ends) == 0 && write(ends[1], buffer, 4096) == 4096);
    CHECK(read(ends[0], buffer, sizeof buffer) == 4096);
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0 && send(ends[1], buffer, 9000, 0) == 9000);
    CHECK(recv(ends[0], buffer, sizeof buffer, 0) == 9000);
    CHECK(write(eventfd(0, 0), &(uint64_t){1}, 8) == 8);
    CHECK(read(open("/proc/self/exe", O_RDONLY), buffer, 5000) == 5000);
}

CASE(takes_a_short_count_for_an_edge)
{
    const int epoll = epoll_create1(0);
    struct epoll_event event = {EPOLLIN | EPOLLET, {0}};
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, ends[0], &event) == 0);
    for (ssize_t left = 100; left > 0;)
        left -= write(ends[1], buffer, (size_t)left);
    for (ssize_t left = 100; left > 0; left -= read(ends[0], buffer, sizeof buffer))
        CHECK(epoll_wait(epoll, &event, 1, -1) == 1);
}

/* fail */

__attribute__((noinline)) bool save(const char *path);
bool save(const char *path)
{
    const int fd = open(path, O_WRONLY | O_CREAT, 0600);
    return fd >= 0 && write(fd, "x", 1) == 1 && close(fd) == 0;
}

__attribute__((noinline)) void save_carefully(void);
void save_carefully(void)
{
    if (!save("careful"))
        exit(1);
}

BROKEN_CASE(saves_twice)
{
    CHECK(chdir(getenv("TMPDIR") ?: "") == 0);
    save_carefully();
    CHECK(save("careless"));
}

BROKEN_CASE(trusts_malloc)
{
    char *volatile first = malloc(9);
    if (!first)
        exit(1);
    char *volatile second = calloc(1, 9);
    *(volatile char *)second = 1;
    free(first);
    free(second);
}

BROKEN_CASE(trusts_pthread_create)
{
    CHECK(pipe(ends) == 0);
    join(start_thread(write_later, NULL));
}

BROKEN_CASE(trusts_a_large_pipe_read)
{
    CHECK(pipe(ends) == 0 && write(ends[1], buffer, sizeof buffer) == sizeof buffer);
    CHECK(read(ends[0], buffer, sizeof buffer) == sizeof buffer);
}

CASE(writes_where_there_is_always_room)
{
    const int sink = open("/dev/null", O_WRONLY), status = open("/proc/self/maps", O_RDONLY);
    if (sink < 0 || status < 0)
        exit(1);
    CHECK(write(sink, buffer, 1) == 1 && read(status, buffer, 1) == 1);
    FAILS(mkdir(".", 0700), EEXIST);
}

static void do_nothing(int signal)
{
    (void)signal;
}

CASE(handles_one_signal)
{
    handle(SIGRTMIN, do_nothing, SA_RESETHAND);
    for (int i = 0; i < 3; i++)
        usleep(100);
}
