/* A wait in each system call that can wait, and its wakeup.
 *
 *     twins               lists them, as "CALL NAME"
 *     twins woken         runs each in turn: it must sleep until it is woken, and no longer
 *     twins NAME          runs one with its wakeup left out, and so hangs
 *
 * Before the wakeup comes a near miss, which Linux ignores. */
#include "twin_setups.h"
#include "twin_wakeups.h"

#include <linux/openat2.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/wait.h>

#ifndef SYS_futex_wait
#define SYS_futex_wait 455
#endif

enum { SETTLE_MICROSECONDS = 3000, FUTEX_32_BITS = 2 };

static atomic_bool returned;
static atomic_int waiter_id;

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
