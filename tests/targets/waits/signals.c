/* Signals that descriptors raise and report do what the kernel's do. */
#include "waits.h"

#include <sys/epoll.h>
#include <sys/signalfd.h>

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

static void note_signal(int signal)
{
    flag = signal;
}

static void *write_late(void *unused)
{
    CHECK(usleep(MOMENT) == 0 || errno == EINTR);
    CHECK(write(ends[1], "x", 1) == 1);
    return unused;
}

LOOSE_CASE(an_interruption_comes_with_its_handler)
{
    handle(SIGUSR1, note_signal, 0);
    CHECK(pipe(ends) == 0);
    const pthread_t thread = start_thread(write_late, NULL);
    while (read(ends[0], buffer, 1) < 0)
        CHECK(flag == SIGUSR1);
    join(thread);
}
