/* For twins.c: what its waits wait on. Each function leaves things so that some call must sleep. */
#ifndef JOSTLE_TEST_TWIN_SETUPS_H
#define JOSTLE_TEST_TWIN_SETUPS_H

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <mqueue.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <unistd.h>

enum { PAGE = 4096 };

/* `from` is what the waiter uses, through `number`; `to` is the other end. */
static int from, to, number, other[2], id;
static char buffer[16 * PAGE], path[64];
static struct iovec vector = {buffer, PAGE};
static struct mmsghdr message = {.msg_hdr = {.msg_iov = &vector, .msg_iovlen = 1}};
static uint32_t word, lock;
static pthread_t waiter;

static long must(long result)
{
    if (result < 0) {
        perror("twins");
        abort();
    }
    return result;
}

static void nothing(void)
{
}

static void use(int own, int peer)
{
    from = own;
    to = peer;
    number = must(dup(from));
}

static void empty_pipe(void)
{
    int ends[2];
    must(pipe(ends) | pipe(other));
    use(ends[0], ends[1]);
}

static void fill(void)
{
    must(fcntl(from, F_SETFL, O_NONBLOCK));
    while (write(from, buffer, PAGE) > 0)
        continue;
    must(fcntl(from, F_SETFL, 0));
}

static void full_pipe(void)
{
    int ends[2];
    must(pipe(ends) | pipe(other));
    must(write(other[1], buffer, PAGE));
    use(ends[1], ends[0]);
    fill();
}

static void empty_socket(void)
{
    int ends[2];
    must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    use(ends[0], ends[1]);
}

static void full_socket(void)
{
    empty_socket();
    fill();
    id = must(memfd_create("data", 0));
    must(ftruncate(id, PAGE));
}

static struct sockaddr_un address = {.sun_family = AF_UNIX};
static socklen_t address_size = sizeof address;

static int named_socket(int type)
{
    const int fd = must(socket(AF_UNIX, type, 0));
    must(bind(fd, (struct sockaddr *)&address, sizeof(sa_family_t)));
    must(getsockname(fd, (struct sockaddr *)&address, &address_size));
    return fd;
}

static void call_listener(void)
{
    must(connect(must(socket(AF_UNIX, SOCK_STREAM, 0)), (struct sockaddr *)&address, address_size));
}

static void listener(void)
{
    use(named_socket(SOCK_STREAM), -1);
    must(listen(from, 0));
}

static void full_backlog(void)
{
    listener();
    call_listener();
    use(must(socket(AF_UNIX, SOCK_STREAM, 0)), from);
}

static void full_inbox(void)
{
    use(must(socket(AF_UNIX, SOCK_DGRAM, 0)), named_socket(SOCK_DGRAM));
    while (sendto(from, "", 1, MSG_DONTWAIT, (struct sockaddr *)&address, address_size) > 0)
        continue;
}

static void counter(void)
{
    const int fd = must(eventfd(0, 0));
    use(fd, fd);
}

static void idle_timer(void)
{
    use(must(timerfd_create(CLOCK_MONOTONIC, 0)), -1);
}

static void terminal(void)
{
    const int master = must(posix_openpt(O_RDWR | O_NOCTTY));
    must(unlockpt(master));
    use(must(open(ptsname(master), O_RDWR | O_NOCTTY)), master);
}

static void poller(void)
{
    empty_pipe();
    const int set = must(epoll_create1(0));
    must(epoll_ctl(set, EPOLL_CTL_ADD, from, &(struct epoll_event){.events = EPOLLIN}));
    use(set, to);
}

static void name_path(void)
{
    const char *folder = getenv("TMPDIR");
    must(chdir(folder ? folder : "/tmp"));
    snprintf(path, sizeof path, "twin-%d", getpid());
}

static void fifo(void)
{
    name_path();
    must(mkfifo(path, 0600));
}

static void locked_file(void)
{
    name_path();
    use(must(open(path, O_RDWR | O_CREAT, 0600)), must(open(path, O_RDWR | O_CREAT, 0600)));
    must(flock(to, LOCK_EX));
    must(fcntl(to, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}));
}

static void watched_file(void)
{
    locked_file();
    use(must(inotify_init()), to);
    must(inotify_add_watch(from, path, IN_MODIFY));
}

static void on_signal(int signal)
{
    (void)signal;
}

static const uint64_t wanted_signal = UINT64_C(1) << (SIGUSR1 - 1), no_signals;

static void handler(void)
{
    must(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL));
}

static void blocked_signal(void)
{
    must(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &wanted_signal, NULL, sizeof wanted_signal));
    use(must(syscall(SYS_signalfd4, -1, &wanted_signal, sizeof wanted_signal, 0)), -1);
}

static void child(void)
{
    empty_pipe();
    id = must(fork());
    if (id == 0)
        _exit(close(to) || read(from, buffer, 1) != 1);
}

static void semaphores(void)
{
    id = must(semget(IPC_PRIVATE, 2, 0600));
}

static long letter[2] = {1};

static void empty_queue(void)
{
    id = must(msgget(IPC_PRIVATE, 0600));
}

static void full_queue(void)
{
    struct msqid_ds status;
    empty_queue();
    must(msgctl(id, IPC_STAT, &status));
    status.msg_qbytes = 1;
    must(msgctl(id, IPC_SET, &status));
    must(msgsnd(id, letter, 1, 0));
}

static void empty_posix_queue(void)
{
    char name[32];
    snprintf(name, sizeof name, "/twin-%d", getpid());
    const int queue =
        must(mq_open(name, O_RDWR | O_CREAT, 0600, &(struct mq_attr){0, 1, 1, 0, {0}}));
    must(mq_unlink(name));
    use(queue, queue);
}

static void full_posix_queue(void)
{
    empty_posix_queue();
    must(mq_send(to, "", 1, 0));
}

static void own_lock(void)
{
    lock = gettid();
}

#endif
