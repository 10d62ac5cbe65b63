/* A wait in each system call that can wait, and its wakeup.
 *
 *     twins               lists them, as "CALL NAME"
 *     twins woken         runs each in turn: it must sleep until it is woken, and no longer
 *     twins NAME          runs one with its wakeup left out, and so hangs
 *
 * Before the wakeup comes a near miss, which Linux ignores. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/openat2.h>
#include <mqueue.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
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
#include <sys/wait.h>
#include <unistd.h>

#ifndef SYS_futex_wait
#define SYS_futex_wait 455
#endif

enum { PAGE = 4096, SETTLE_MICROSECONDS = 3000, FUTEX_32_BITS = 2 };

/* `from` is what the waiter uses, through `number`; `to` is the other end. */
static int from, to, number, other[2], id;
static char buffer[16 * PAGE], path[64];
static struct iovec vector = {buffer, PAGE};
static struct mmsghdr message = {.msg_hdr = {.msg_iov = &vector, .msg_iovlen = 1}};
static uint32_t word, lock;
static pthread_t waiter;
static atomic_bool returned;
static atomic_int waiter_id;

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

/* Setting up */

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

/* Near misses */

static void close_number(void)
{
    must(close(number));
}

static void change_word(void)
{
    word = 1;
    must(syscall(SYS_futex, &word, FUTEX_WAKE, 1)); /* which is not the private futex */
}

static void send_ignored(void)
{
    must(-pthread_kill(waiter, SIGURG));
}

static void post_other(void)
{
    must(semop(id, &(struct sembuf){1, 1, 0}, 1));
}

static void send_other_type(void)
{
    must(msgsnd(id, (long[2]){2}, 1, 0));
}

/* Wakeups */

static void put(void)
{
    must(write(to, "1234567\n", 8));
}

static void drain(void)
{
    must(fcntl(to, F_SETFL, O_NONBLOCK));
    while (read(to, buffer, sizeof buffer) > 0)
        continue;
}

static void take_connection(void)
{
    must(accept(to, NULL, NULL));
}

static void arm_timer(void)
{
    must(timerfd_settime(from, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL));
}

static void open_other_end(void)
{
    must(open(path, O_RDWR));
}

static void unlock_file(void)
{
    must(close(to));
}

static void send_signal(void)
{
    must(-pthread_kill(waiter, SIGUSR1));
}

static void post(void)
{
    must(semop(id, &(struct sembuf){0, 1, 0}, 1));
}

static void send_letter(void)
{
    must(msgsnd(id, letter, 1, 0));
}

static void take_letter(void)
{
    must(msgrcv(id, buffer, 1, 0, 0));
}

static void send_posix(void)
{
    must(mq_send(to, "", 1, 0));
}

static void take_posix(void)
{
    must(mq_receive(to, buffer, 1, NULL));
}

static void wake_word(void)
{
    must(syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1));
}

static void unlock(void)
{
    must(syscall(SYS_futex, &lock, FUTEX_UNLOCK_PI_PRIVATE));
}

static void requeue(void)
{
    must(syscall(SYS_futex, &word, FUTEX_CMP_REQUEUE_PI_PRIVATE, 1, 0, &lock, 0));
}

/* The waits */

static struct pollfd *polled(void)
{
    static struct pollfd request;
    request = (struct pollfd){.fd = number, .events = POLLIN};
    return &request;
}

static fd_set *selected(void)
{
    static fd_set set;
    FD_SET(number, &set);
    return &set;
}

static struct flock whole_file = {.l_type = F_WRLCK};
static struct sembuf down = {0, -1, 0};

/* X(call, variant, set-up, near miss, wakeup, the call's arguments...) */
#define TWINS(X)                                                                                   \
    X(read, pipe, empty_pipe, close_number, put, number, buffer, 1)                                \
    X(read, socket, empty_socket, close_number, put, number, buffer, 1)                            \
    X(read, eventfd, counter, close_number, put, number, buffer, 8)                                \
    X(read, timerfd, idle_timer, close_number, arm_timer, number, buffer, 8)                       \
    X(read, signalfd, blocked_signal, send_ignored, send_signal, number, buffer, PAGE)             \
    X(read, inotify, watched_file, close_number, put, number, buffer, PAGE)                        \
    X(read, terminal, terminal, close_number, put, number, buffer, PAGE)                           \
    X(readv, pipe, empty_pipe, close_number, put, number, &vector, 1)                              \
    X(preadv2, pipe, empty_pipe, close_number, put, number, &vector, 1, -1L, 0, 0)                 \
    X(write, pipe, full_pipe, close_number, drain, number, buffer, 1)                              \
    X(writev, socket, full_socket, close_number, drain, number, &vector, 1)                        \
    X(pwritev2, pipe, full_pipe, close_number, drain, number, &vector, 1, -1L, 0, 0)               \
    X(recvfrom, socket, empty_socket, close_number, put, number, buffer, 1, 0, NULL, NULL)         \
    X(recvmsg, socket, empty_socket, close_number, put, number, &message, 0)                       \
    X(recvmmsg, socket, empty_socket, close_number, put, number, &message, 1, 0, NULL)             \
    X(sendto, datagram, full_inbox, close_number, drain, number, "", 1, 0, &address, address_size) \
    X(sendmsg, socket, full_socket, close_number, drain, number, &message, 0)                      \
    X(sendmmsg, socket, full_socket, close_number, drain, number, &message, 1, 0)                  \
    X(sendfile, socket, full_socket, close_number, drain, number, id, NULL, PAGE)                  \
    X(splice, source, empty_pipe, close_number, put, number, NULL, other[1], NULL, 1, 0)           \
    X(tee, sink, full_pipe, close_number, drain, other[0], number, 1, 0)                           \
    X(vmsplice, sink, full_pipe, close_number, drain, number, &vector, 1, 0)                       \
    X(accept, listener, listener, close_number, call_listener, number, NULL, NULL)                 \
    X(accept4, listener, listener, close_number, call_listener, number, NULL, NULL, 0)             \
    X(connect, backlog, full_backlog, close_number, take_connection, number, &address,             \
      address_size)                                                                                \
    X(poll, pipe, empty_pipe, close_number, put, polled(), 1, -1)                                  \
    X(ppoll, pipe, empty_pipe, close_number, put, polled(), 1, NULL, NULL, 0)                      \
    X(select, pipe, empty_pipe, send_ignored, put, number + 1, selected(), NULL, NULL, NULL)       \
    X(pselect6, pipe, empty_pipe, send_ignored, put, number + 1, selected(), NULL, NULL, NULL,     \
      NULL)                                                                                        \
    X(epoll_wait, pipe, poller, close_number, put, number, buffer, 1, -1)                          \
    X(epoll_pwait, pipe, poller, close_number, put, number, buffer, 1, -1, NULL, 0)                \
    X(epoll_pwait2, pipe, poller, close_number, put, number, buffer, 1, NULL, NULL, 0)             \
    X(open, reader, fifo, send_ignored, open_other_end, path, O_RDONLY)                            \
    X(openat, writer, fifo, send_ignored, open_other_end, AT_FDCWD, path, O_WRONLY)                \
    X(openat2, reader, fifo, nothing, open_other_end, AT_FDCWD, path, &(struct open_how){0},       \
      sizeof(struct open_how))                                                                     \
    X(creat, writer, fifo, nothing, open_other_end, path, 0600)                                    \
    X(flock, file, locked_file, close_number, unlock_file, number, LOCK_EX)                        \
    X(fcntl, file, locked_file, close_number, unlock_file, number, F_OFD_SETLKW, &whole_file)      \
    X(pause, signal, handler, send_ignored, send_signal, 0)                                        \
    X(rt_sigsuspend, signal, handler, send_ignored, send_signal, &no_signals, 8)                   \
    X(rt_sigtimedwait, signal, blocked_signal, send_ignored, send_signal, &wanted_signal, NULL,    \
      NULL, 8)                                                                                     \
    X(wait4, child, child, send_ignored, put, id, NULL, 0, NULL)                                   \
    X(waitid, child, child, send_ignored, put, P_PID, id, buffer, WEXITED, NULL)                   \
    X(semop, set, semaphores, post_other, post, id, &down, 1)                                      \
    X(semtimedop, set, semaphores, post_other, post, id, &down, 1, NULL)                           \
    X(msgrcv, queue, empty_queue, send_other_type, send_letter, id, buffer, 1, 1L, 0)              \
    X(msgsnd, queue, full_queue, nothing, take_letter, id, letter, 1, 0)                           \
    X(mq_timedreceive, queue, empty_posix_queue, close_number, send_posix, number, buffer, 1,      \
      NULL, NULL)                                                                                  \
    X(mq_timedsend, queue, full_posix_queue, close_number, take_posix, number, "", 1, 0, NULL)     \
    X(futex, wait, nothing, change_word, wake_word, &word, FUTEX_WAIT_PRIVATE, 0, NULL)            \
    X(futex, lock, own_lock, send_ignored, unlock, &lock, FUTEX_LOCK_PI_PRIVATE, 0, NULL)          \
    X(futex, requeue, nothing, send_ignored, requeue, &word, FUTEX_WAIT_REQUEUE_PI_PRIVATE, 0,     \
      NULL, &lock)                                                                                 \
    X(futex_wait, word, nothing, change_word, wake_word, &word, 0L, 1L << 31 | INT32_MAX,          \
      FUTEX_32_BITS | FUTEX_PRIVATE_FLAG, NULL, 0)                                                 \
    X(futex_waitv, word, nothing, change_word, wake_word,                                          \
      &(struct futex_waitv){0, (uintptr_t)&word, FUTEX_32_BITS | FUTEX_PRIVATE_FLAG, 0}, 1, 0,     \
      NULL, 0)

#define X(call, variant, set_up, near_miss, wakeup, ...) \
    static long call##_##variant(void)                   \
    {                                                    \
        return syscall(SYS_##call, __VA_ARGS__);         \
    }
TWINS(X)
#undef X

static const struct twin {
    const char *call, *name;
    long (*wait)(void);
    void (*set_up)(void), (*near_miss)(void), (*wakeup)(void);
} twins[] = {
#define X(call, variant, set_up, near_miss, wakeup, ...) \
    {#call, #call "_" #variant, call##_##variant, set_up, near_miss, wakeup},
    TWINS(X)
#undef X
};

static void *wait_for_wakeup(void *context)
{
    const struct twin *twin = context;
    waiter_id = gettid();
    const long result = twin->wait();
    if (result < 0 && errno == ENOSYS) {
        puts("this kernel lacks the call");
        exit(0);
    }
    returned = true;
    if (!(twin->set_up == handler && errno == EINTR))
        must(result);
    return NULL;
}

/* On a busy machine the thread may take a while to get there. */
static void await_sleep(void)
{
    char line[128] = "";
    do {
        usleep(SETTLE_MICROSECONDS);
        FILE *status = NULL;
        snprintf(line, sizeof line, "/proc/self/task/%d/stat", waiter_id);
        if ((status = fopen(line, "r")) && fgets(line, sizeof line, status))
            fclose(status);
    } while (!returned && !strstr(line, ") S "));
}

static void run(const struct twin *twin, bool woken)
{
    twin->set_up();
    must(-pthread_create(&waiter, NULL, wait_for_wakeup, (void *)twin));
    await_sleep();
    twin->near_miss();
    usleep(SETTLE_MICROSECONDS);
    if (returned) {
        fprintf(stderr, "%s returned before it was woken\n", twin->name);
        abort();
    }
    if (woken)
        twin->wakeup();
    pthread_join(waiter, NULL);
    if (twin->set_up == semaphores)
        semctl(id, 0, IPC_RMID);
    if (twin->set_up == empty_queue || twin->set_up == full_queue)
        msgctl(id, IPC_RMID, NULL);
    unlink(path);
}

static bool passes_when_woken(const struct twin *twin)
{
    int status = 0;
    if (must(fork()) == 0) {
        run(twin, true);
        exit(0);
    }
    must(wait(&status));
    if (status != 0)
        fprintf(stderr, "%s failed\n", twin->name);
    return status == 0;
}

int main(int argc, char **argv)
{
    bool passed = true;
    for (const struct twin *twin = twins; twin < twins + sizeof twins / sizeof *twins; twin++) {
        if (argc < 2)
            printf("%s %s\n", twin->call, twin->name);
        else if (strcmp(argv[1], "woken") == 0)
            passed &= passes_when_woken(twin);
        else if (strcmp(argv[1], twin->name) == 0)
            run(twin, false);
    }
    return !passed;
}
