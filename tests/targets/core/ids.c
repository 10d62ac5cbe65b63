/* Wherever a process or thread id comes from, it is the same one. */
#include "../cases.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

static volatile pid_t sender;

static void note_sender(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)context;
    sender = info->si_pid;
}

static void *signal_parent(void *parent)
{
    CHECK(getppid() == *(pid_t *)parent && getpid() == gettid());
    CHECK(kill(getppid(), SIGUSR1) == 0 && kill(getppid(), SIGUSR2) == 0);
    return NULL;
}

CASE(signals_and_waits_name_the_child)
{
    const struct sigaction action = {.sa_sigaction = note_sender, .sa_flags = SA_SIGINFO};
    struct sigaction old;
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0 && sigaction(SIGUSR1, NULL, &old) == 0);
    CHECK(old.sa_sigaction == note_sender);
    const sigset_t second = block(SIGUSR2), ended = block(SIGCHLD);
    const int fd = signalfd(-1, &second, 0);
    const pid_t child = start_child(signal_parent, &(pid_t){getpid()});
    struct signalfd_siginfo record;
    CHECK(TEMP_FAILURE_RETRY(read(fd, &record, sizeof record)) > 0 &&
          (pid_t)record.ssi_pid == child);
    siginfo_t info;
    CHECK(TEMP_FAILURE_RETRY(sigwaitinfo(&ended, &info)) == SIGCHLD && info.si_pid == child);
    CHECK(waitid(P_PID, child, &info, WEXITED | WNOWAIT) == 0 && info.si_pid == child);
    CHECK(reap(child) == 0 && sender == child);
    FAILS(kill(child, 0), ESRCH);
}

CASE(groups_are_named_by_their_leaders)
{
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    pid_t leader = 0, member = 0;
    char *argv[] = {"sleep", "100", NULL};
    CHECK(posix_spawnp(&leader, "sleep", NULL, &attributes, argv, environ) == 0);
    posix_spawnattr_setpgroup(&attributes, leader);
    CHECK(posix_spawnp(&member, "sleep", NULL, &attributes, argv, environ) == 0);
    CHECK(getpgid(member) == leader && getpgid(getpid()) == getpgrp() &&
          getsid(member) == getsid(0));
    CHECK(kill(-leader, SIGTERM) == 0);
    CHECK(waitpid(-leader, NULL, 0) + waitpid(-leader, NULL, 0) == leader + member);
}

static void *use_own_id(void *unused)
{
    clockid_t clock;
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1};
    event._sigev_un._tid = gettid();
    CHECK(gettid() != getpid() && tgkill(getpid(), gettid(), 0) == 0);
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(clock_getcpuclockid(getpid(), &clock) == 0 && milliseconds(clock) >= 0);
    CHECK(getpriority(PRIO_PROCESS, gettid()) == getpriority(PRIO_PROCESS, 0));
    return unused;
}

CASE(a_thread_is_named_by_its_id)
{
    join(start_thread(use_own_id, NULL));
    int ends[2];
    struct ucred peer;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    CHECK(getsockopt(ends[0], SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0);
    CHECK(peer.pid == getpid());
}

CASE(a_signal_descriptor_names_the_sender_to_readv)
{
    const sigset_t set = block(SIGUSR1);
    struct signalfd_siginfo record;
    CHECK(kill(getpid(), SIGUSR1) == 0);
    CHECK(readv(signalfd(-1, &set, 0), &(struct iovec){&record, sizeof record}, 1) > 0);
    CHECK((pid_t)record.ssi_pid == getpid());
}

/* The next four take ways that are not translated. */

CASE(proc_knows_the_id_by_a_relative_path)
{
    char path[40];
    snprintf(path, sizeof path, "proc/%d/exe", getpid());
    CHECK(chdir("/") == 0 && access(path, F_OK) == 0);
}

CASE(proc_gives_the_same_id)
{
    const pid_t own = getpid();
    char text[32] = "";
    CHECK(read(open("/proc/self/stat", O_RDONLY), text, sizeof text - 1) > 0);
    CHECK(strtol(text, NULL, 10) == own);
}

CASE(proc_knows_the_id)
{
    char path[40];
    snprintf(path, sizeof path, "/proc/%d/exe", getpid());
    CHECK(access(path, F_OK) == 0);
}

CASE(a_rare_call_knows_the_id)
{
    enum { OF_PROCESS = 1 };
    CHECK(syscall(SYS_ioprio_get, OF_PROCESS, getpid()) >= 0);
}

static void *give_id(void *unused)
{
    (void)unused;
    return (void *)(long)gettid();
}

static void *do_nothing(void *unused)
{
    return unused;
}

CASE_OF_KIND("prints", ids)
{
    const long thread = (long)join(start_thread(give_id, NULL));
    const pid_t child = start_child(do_nothing, NULL);
    printf("%d %d %ld %d %d\n", getpid(), getppid(), thread, child, reap(child));
}
