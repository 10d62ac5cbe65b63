/* Descriptors, timers and System V objects do what the kernel's do. */
#include "../cases.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/timerfd.h>
#include <termios.h>

enum { MOMENT = 10000, LARGE = 1 << 20 };

static int ends[2];
static char buffer[LARGE];
static atomic_int sleeper, flag;

static bool shows(pid_t task, const char *text)
{
    char path[64], status[4096] = "";
    snprintf(path, sizeof path, "/proc/%d/status", task);
    const int fd = open(path, O_RDONLY);
    CHECK(read(fd, status, sizeof status - 1) > 0 && close(fd) == 0);
    return strstr(status, text);
}

static void await_sleep(pid_t task)
{
    while (!shows(task, "State:\tS"))
        usleep(1000);
}

static pthread_t start_sleeper(void *(*body)(void *))
{
    const pthread_t thread = start_thread(body, NULL);
    while (!sleeper)
        usleep(1000);
    await_sleep(sleeper);
    return thread;
}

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

static void interrupt(int signal)
{
    (void)signal;
    flag = gettid();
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

static void *write_in_halves(void *unused)
{
    CHECK(write(ends[1], "ab", 2) == 2 && usleep(MOMENT) == 0 && write(ends[1], "cd", 2) == 2);
    return unused;
}

static void expect_both_halves(void)
{
    const pthread_t thread = start_thread(write_in_halves, NULL);
    CHECK(read(ends[0], buffer, 9) == 4);
    join(thread);
}

CASE(a_receive_waits_for_the_low_water_mark)
{
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    CHECK(setsockopt(ends[0], SOL_SOCKET, SO_RCVLOWAT, &(int){3}, sizeof(int)) == 0);
    expect_both_halves();
}

static void open_terminal(int least, int tenths)
{
    struct termios mode;
    ends[1] = posix_openpt(O_RDWR | O_NOCTTY);
    CHECK(unlockpt(ends[1]) == 0 && (ends[0] = open(ptsname(ends[1]), O_RDWR | O_NOCTTY)) >= 0);
    CHECK(tcgetattr(ends[0], &mode) == 0);
    cfmakeraw(&mode);
    mode.c_cc[VMIN] = least;
    mode.c_cc[VTIME] = tenths;
    CHECK(tcsetattr(ends[0], TCSANOW, &mode) == 0);
}

LOOSE_CASE(a_terminal_keeps_its_timing)
{
    open_terminal(0, 0);
    CHECK(read(ends[0], buffer, 9) == 0);
    open_terminal(3, 0);
    expect_both_halves();
    open_terminal(3, 1);
    const int64_t start = milliseconds(CLOCK_MONOTONIC);
    CHECK(write(ends[1], "a", 1) == 1 && read(ends[0], buffer, 9) == 1);
    CHECK(milliseconds(CLOCK_MONOTONIC) - start >= 90);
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

static void *raise_input(void *unused)
{
    await_sleep(getpid());
    CHECK(write(ends[1], "x", 1) == 1);
    return unused;
}

CASE(sigio_goes_to_the_main_thread)
{
    handle(SIGIO, interrupt, 0);
    CHECK(pipe(ends) == 0 && fcntl(ends[0], F_SETOWN, getpid()) == 0);
    CHECK(fcntl(ends[0], F_SETFL, O_ASYNC) == 0);
    sigset_t none = block(SIGIO);
    sigemptyset(&none);
    const pthread_t thread = start_thread(raise_input, NULL);
    CHECK(sigsuspend(&none) == -1 && flag == getpid());
    join(thread);
}

static void *await_event(void *unused)
{
    sleeper = gettid();
    CHECK(read(ends[0], buffer, 4096) > 0);
    flag = 1;
    return unused;
}

CASE(a_file_event_reaches_its_reader_beside_a_spinner)
{
    enter_tmpdir();
    ends[0] = inotify_init();
    CHECK(inotify_add_watch(ends[0], ".", IN_CREATE) >= 0);
    const pthread_t thread = start_sleeper(await_event);
    CHECK(mkdir("new", 0700) == 0);
    while (!flag)
        continue;
    join(thread);
}

static void note_code(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)context;
    flag = info->si_code;
}

static void *await_alarm(void *unused)
{
    CHECK(sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = note_code, .sa_flags = SA_SIGINFO},
                    NULL) == 0);
    ualarm(MOMENT, 0);
    while (!flag)
        usleep(10 * MOMENT);
    CHECK(flag == SI_KERNEL);
    return unused;
}

CASE(an_alarm_comes_from_the_kernel_in_any_process)
{
    const pid_t child = start_child(await_alarm, NULL);
    usleep(MOMENT / 2);
    CHECK(reap(child) == 0);
}

LOOSE_CASE(reads_inherited_timer)
{
    uint64_t count = 0;
    usleep(3 * MOMENT);
    CHECK(read(STDIN_FILENO, &count, sizeof count) == sizeof count && count >= 2);
    FAILS(write(STDIN_FILENO, &count, sizeof count), EINVAL);
}

CASE(a_timer_descriptor_survives_exec)
{
    const struct timespec period = {0, MOMENT * 1000};
    const int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    CHECK(timerfd_settime(timer, 0, &(struct itimerspec){period, period}, NULL) == 0);
    const pid_t child = fork();
    if (child == 0 && dup2(timer, STDIN_FILENO) == 0)
        execl("/proc/self/exe", "descriptors", "reads_inherited_timer", NULL);
    CHECK(close(timer) == 0 && reap(child) == 0);
}

static void *await_removal(void *id)
{
    FAILS(semop((int)(intptr_t)id, (struct sembuf[]){{0, 0, IPC_NOWAIT}, {1, -1, 0}}, 2), EIDRM);
    return NULL;
}

CASE(a_semaphore_counts_its_waiters)
{
    const int id = semget(IPC_PRIVATE, 2, 0600);
    const pid_t child = start_child(await_removal, (void *)(intptr_t)id);
    while (semctl(id, 1, GETNCNT) != 1)
        usleep(1000);
    CHECK(semctl(id, 0, GETNCNT) == 0 && semctl(id, 1, GETZCNT) == 0);
    CHECK(semctl(id, 0, IPC_RMID) == 0 && reap(child) == 0);
}

CASE(a_queue_keeps_time_by_the_clock)
{
    struct msqid_ds status;
    const int id = msgget(IPC_PRIVATE, 0600);
    const time_t before = time(NULL);
    CHECK(msgsnd(id, (long[2]){1}, 1, 0) == 0 && msgctl(id, IPC_STAT, &status) == 0);
    CHECK(msgctl(id, IPC_RMID, NULL) == 0);
    CHECK(status.msg_stime >= before && status.msg_stime <= time(NULL) && status.msg_rtime == 0);
}

static void *spin(void *unused)
{
    sleeper = gettid();
    while (!flag)
        sched_yield();
    return unused;
}

CASE(proc_shows_a_thread_as_it_would_be)
{
    block(SIGUSR1);
    const pthread_t thread = start_thread(spin, NULL);
    while (!sleeper)
        usleep(1000);
    CHECK(shows(sleeper, "State:\tR") && shows(sleeper, "SigBlk:\t0000000000000200"));
    flag = 1;
    join(thread);
}

static struct timespec changed(int fd)
{
    struct stat status;
    CHECK(fstat(fd, &status) == 0);
    return status.st_ctim;
}

CASE(losing_a_name_changes_a_file)
{
    enter_tmpdir();
    const int fd = creat("file", 0600);
    const struct timespec before = changed(fd);
    CHECK(usleep(2 * MOMENT) == 0 && unlink("file") == 0);
    CHECK(changed(fd).tv_sec != before.tv_sec || changed(fd).tv_nsec != before.tv_nsec);
}

CASE(a_read_moves_the_access_time)
{
    struct stat before, after;
    struct statvfs system;
    enter_tmpdir();
    const int fd = open("file", O_RDWR | O_CREAT, 0600);
    CHECK(pwrite(fd, "x", 1, 0) == 1 && fstat(fd, &before) == 0 && fstatvfs(fd, &system) == 0);
    CHECK(usleep(2 * MOMENT) == 0 && read(fd, buffer, 1) == 1 && fstat(fd, &after) == 0);
    CHECK((system.f_flag & ST_NOATIME) ||
          memcmp(&before.st_atim, &after.st_atim, sizeof after.st_atim) != 0);
}

static void connect_over_tcp(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(listener, &address, size) == 0 && listen(listener, 1) == 0);
    ends[1] = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(getsockname(listener, &address, &size) == 0 && connect(ends[1], &address, size) == 0);
    ends[0] = accept(listener, NULL, NULL);
}

static void *await_urgent_data(void *unused)
{
    sigset_t none = block(SIGURG);
    sigemptyset(&none);
    handle(SIGURG, interrupt, 0);
    CHECK(fcntl(ends[0], F_SETOWN, getpid()) == 0 && write(ends[0], "x", 1) == 1);
    CHECK(sigsuspend(&none) == -1 && flag);
    return unused;
}

CASE(urgent_data_signals_its_owner)
{
    connect_over_tcp();
    const pid_t child = start_child(await_urgent_data, NULL);
    CHECK(read(ends[1], buffer, 1) == 1 && send(ends[1], "!", 1, MSG_OOB) == 1 && reap(child) == 0);
}

CASE(a_peek_gives_what_came_before_its_timeout)
{
    connect_over_tcp();
    CHECK(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, MOMENT},
                     sizeof(struct timeval)) == 0);
    CHECK(write(ends[1], "ab", 2) == 2 && recv(ends[0], buffer, 4, MSG_PEEK | MSG_WAITALL) == 2);
    CHECK(recv(ends[0], buffer, 4, MSG_WAITALL) == 2);
}

static void *poll_for_own_signal(void *unused)
{
    const sigset_t set = block(SIGUSR1);
    const int poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, signalfd(-1, &set, 0), &event) == 0);
    sleeper = gettid();
    CHECK(epoll_wait(poller, &event, 1, -1) == 1);
    return unused;
}

CASE(epoll_sees_a_signal_for_its_thread)
{
    const pthread_t thread = start_sleeper(poll_for_own_signal);
    CHECK(pthread_kill(thread, SIGUSR1) == 0);
    join(thread);
}

CASE(a_timer_descriptor_survives_a_socket)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = "";
    struct msghdr message = {.msg_iov = &(struct iovec){buffer, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    *CMSG_FIRSTHDR(&message) = (struct cmsghdr){CMSG_LEN(sizeof timer), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), &timer, sizeof timer);
    CHECK(timerfd_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = MOMENT * 1000L},
                          NULL) == 0);
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0 && sendmsg(ends[1], &message, 0) == 1);
    CHECK(close(timer) == 0 && recvmsg(ends[0], &message, 0) == 1);
    memcpy(&timer, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof timer);
    CHECK(read(timer, buffer, 8) == 8 && buffer[0] == 1);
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

static struct pollfd polled;
static fd_set selected;

static void *poll_for_input(void *unused)
{
    sleeper = gettid();
    CHECK(poll(&polled, 1, -1) == 1 && polled.revents == POLLIN);
    return unused;
}

CASE(poll_reads_its_request_once)
{
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    polled = (struct pollfd){.fd = ends[0], .events = POLLIN};
    const pthread_t thread = start_sleeper(poll_for_input);
    polled.events |= POLLOUT;
    CHECK(usleep(MOMENT) == 0 && write(ends[1], "x", 1) == 1);
    join(thread);
    CHECK(polled.events == (POLLIN | POLLOUT));
}

static void *select_for_input(void *unused)
{
    sleeper = gettid();
    CHECK(select(FD_SETSIZE, &selected, NULL, NULL, NULL) == 1);
    return unused;
}

CASE(select_reads_its_request_once)
{
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && write(ends[0], "x", 1) == 1);
    FD_SET(ends[0], &selected);
    const pthread_t thread = start_sleeper(select_for_input);
    FD_SET(ends[1], &selected);
    CHECK(usleep(MOMENT) == 0 && write(ends[1], "x", 1) == 1);
    join(thread);
    CHECK(FD_ISSET(ends[0], &selected) && !FD_ISSET(ends[1], &selected));
}

static struct sembuf reused_operation = {.sem_op = -1};

static void *take_semaphore(void *unused)
{
    sleeper = gettid();
    CHECK(semop(ends[0], &reused_operation, 1) == 0);
    return unused;
}

CASE(semop_reads_its_request_once)
{
    ends[0] = semget(IPC_PRIVATE, 1, 0600);
    const pthread_t thread = start_sleeper(take_semaphore);
    reused_operation.sem_op = 1;
    CHECK(semop(ends[0], &reused_operation, 1) == 0);
    join(thread);
    const int value = semctl(ends[0], 0, GETVAL);
    CHECK(semctl(ends[0], 0, IPC_RMID) == 0 && value == 0);
}

static struct flock reused_lock = {.l_type = F_WRLCK};

static void *take_reused_lock(void *unused)
{
    sleeper = gettid();
    CHECK(fcntl(ends[1], F_OFD_SETLKW, &reused_lock) == 0);
    return unused;
}

CASE(a_file_lock_reads_its_request_once)
{
    enter_tmpdir();
    for (int i = 0; i < 2; i++)
        ends[i] = open("locked", O_RDWR | O_CREAT, 0600);
    CHECK(unlink("locked") == 0 && fcntl(ends[0], F_OFD_SETLK, &reused_lock) == 0);
    const pthread_t thread = start_sleeper(take_reused_lock);
    reused_lock.l_type = F_UNLCK;
    CHECK(fcntl(ends[0], F_OFD_SETLK, &reused_lock) == 0);
    join(thread);
    FAILS(fcntl(ends[0], F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}), EAGAIN);
}

static void *read_in_background(void *unused)
{
    block(SIGTTIN);
    CHECK(setpgid(0, 0) == 0);
    FAILS(read(ends[1], buffer, 1), EIO);
    return unused;
}

static void *lead_session(void *unused)
{
    CHECK(setsid() > 0 && (ends[1] = open(ptsname(ends[0]), O_RDWR)) >= 0);
    CHECK(reap(start_child(read_in_background, NULL)) == 0);
    return unused;
}

CASE(a_background_job_does_not_wait_for_its_terminal)
{
    ends[0] = posix_openpt(O_RDWR | O_NOCTTY);
    CHECK(unlockpt(ends[0]) == 0 && reap(start_child(lead_session, NULL)) == 0);
}

CASE(a_timers_signal_counts_its_overruns)
{
    const sigset_t set = block(SIGALRM);
    const struct timespec period = {.tv_nsec = MOMENT * 100L};
    timer_t timer;
    siginfo_t info;
    CHECK(timer_create(CLOCK_MONOTONIC, NULL, &timer) == 0);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){period, period}, NULL) == 0);
    CHECK(usleep(MOMENT) == 0 && sigwaitinfo(&set, &info) == SIGALRM && info.si_overrun >= 8);
}

static void ignore_signal(int signal)
{
    (void)signal;
}

static void *open_until_interrupted(void *unused)
{
    sleeper = gettid();
    FAILS(open("removed", O_WRONLY), EINTR);
    return unused;
}

CASE(removing_a_fifo_does_not_wake_its_opener)
{
    enter_tmpdir();
    handle(SIGUSR1, ignore_signal, 0);
    CHECK(mkfifo("removed", 0600) == 0);
    const pthread_t thread = start_sleeper(open_until_interrupted);
    CHECK(unlink("removed") == 0 && usleep(MOMENT) == 0 && pthread_kill(thread, SIGUSR1) == 0);
    join(thread);
}
