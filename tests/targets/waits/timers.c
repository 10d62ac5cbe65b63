/* Timers do what the kernel's do. */
#include "waits.h"

#include <sys/signalfd.h>
#include <sys/timerfd.h>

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

static sigset_t let_timer_overrun(void)
{
    timer_t timer;
    const sigset_t set = block(SIGALRM);
    const struct itimerspec often = {{0, 1000000}, {0, 1000000}};
    CHECK(timer_create(CLOCK_MONOTONIC, NULL, &timer) == 0);
    CHECK(timer_settime(timer, 0, &often, NULL) == 0 && usleep(MOMENT) == 0);
    return set;
}

static void note_overrun(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)context;
    flag += info->si_overrun;
}

CASE(a_handler_is_told_of_overruns)
{
    CHECK(sigaction(SIGALRM,
                    &(struct sigaction){.sa_sigaction = note_overrun, .sa_flags = SA_SIGINFO},
                    NULL) == 0);
    const sigset_t set = let_timer_overrun();
    CHECK(sigprocmask(SIG_UNBLOCK, &set, NULL) == 0 && flag >= 5);
}

CASE(a_signalfd_tells_of_overruns)
{
    struct signalfd_siginfo info;
    const sigset_t set = let_timer_overrun();
    CHECK(read(signalfd(-1, &set, 0), &info, sizeof info) == sizeof info && info.ssi_overrun >= 5);
}
