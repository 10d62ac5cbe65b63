/* poll, select and epoll do what the kernel's do. */
#include "waits.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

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

enum { MANY = 200 };

static struct pollfd many[MANY];

static void *poll_many(void *unused)
{
    sleeper = gettid();
    CHECK(poll(many, MANY, -1) == 1 && many[MANY - 1].revents == POLLIN);
    return unused;
}

CASE(a_large_poll_reads_its_request_once)
{
    CHECK(pipe(ends) == 0);
    for (size_t i = 0; i < MANY; i++)
        many[i] = (struct pollfd){.fd = i == MANY - 1 ? ends[0] : -1, .events = POLLIN};
    const pthread_t thread = start_sleeper(poll_many);
    many[0] = (struct pollfd){.fd = ends[1], .events = POLLOUT};
    CHECK(write(ends[1], "x", 1) == 1);
    join(thread);
}

static void *await_exclusive_event(void *unused)
{
    const int set = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN | EPOLLEXCLUSIVE};
    CHECK(epoll_ctl(set, EPOLL_CTL_ADD, ends[0], &event) == 0);
    sleeper = gettid();
    CHECK(epoll_wait(set, &event, 1, -1) == 1);
    return unused;
}

static void wake_two_exclusive_waiters(int events)
{
    ends[0] = eventfd(0, 0);
    const pthread_t first = start_sleeper(await_exclusive_event);
    sleeper = 0;
    const pthread_t second = start_sleeper(await_exclusive_event);
    CHECK(eventfd_write(ends[0], 1) == 0);
    join(first);
    CHECK(events < 2 || eventfd_write(ends[0], 1) == 0);
    join(second);
}

CASE(each_exclusive_event_wakes_a_waiter)
{
    wake_two_exclusive_waiters(2);
}

BROKEN_CASE(one_exclusive_event_is_to_wake_two)
{
    wake_two_exclusive_waiters(1);
}
