#include "stage.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/time.h>

static const struct word poll_events[] = {NAMED(POLLIN),  NAMED(POLLIN),    NAMED(POLLIN), NAMED(0),
                                          NAMED(POLLOUT), NAMED(POLLRDHUP), NAMED(POLLPRI)};
static const struct word select_sets[] = {WORD("read", 0), WORD("read", 0), WORD("write", 1),
                                          WORD("except", 2)};
static const struct word epoll_events[] = {
    NAMED(EPOLLIN),
    NAMED(EPOLLIN),
    NAMED(EPOLLOUT),
    NAMED(EPOLLRDHUP),
    WORD("EPOLLIN|EPOLLET", (int32_t)(EPOLLIN | EPOLLET)),
    WORD("EPOLLIN|EPOLLOUT|EPOLLET", (int32_t)(EPOLLIN | EPOLLOUT | EPOLLET)),
    NAMED(EPOLLIN | EPOLLONESHOT),
    NAMED(EPOLLIN | EPOLLEXCLUSIVE)};
static const struct word capacities[] = {NAMED(1), NAMED(4)};

enum { MAX_EVENTS = 4 };

static const sigset_t no_signals;

/* A closed descriptor gives the same as from select. */
static long unless_closed(long result, int events)
{
    return events & POLLNVAL ? from_error(EBADF) : result;
}

static long poll_one(const int32_t *a)
{
    struct pollfd request = {.fd = a[0], .events = (short)a[1]};
    const long result = poll(&request, 1, milliseconds(a[2]));
    set_detail(request.revents & ~POLLNVAL);
    return unless_closed(result, request.revents);
}

static long poll_two(const int32_t *a)
{
    struct pollfd requests[] = {{.fd = a[0], .events = POLLIN}, {.fd = a[1], .events = POLLIN}};
    const long result = ppoll(requests, 2, relative_time(a[2]), NULL);
    set_detail(requests[0].revents * 1000 + requests[1].revents);
    return unless_closed(result, requests[0].revents | requests[1].revents);
}

static long poll_unmasked(const int32_t *a)
{
    struct pollfd request = {.fd = a[0], .events = POLLIN};
    const long result = ppoll(&request, 1, relative_time(a[1]), &no_signals);
    return unless_closed(result, request.revents);
}

static long select_one(const int32_t *a)
{
    fd_set sets[3] = {0};
    FD_SET(a[0], &sets[a[1]]);
    const struct timespec *limit = relative_time(a[2]);
    struct timeval left = {0};
    if (limit)
        TIMESPEC_TO_TIMEVAL(&left, limit);
    const long result = select(a[0] + 1, &sets[0], &sets[1], &sets[2], limit ? &left : NULL);
    /* It counts a descriptor that was closed meanwhile as ready. */
    if (result > 0 && fcntl(a[0], F_GETFD) < 0)
        return -1;
    set_detail(rounded_minutes(left.tv_sec) * 10 + FD_ISSET(a[0], &sets[a[1]]));
    return result;
}

static long control(const int32_t *a, int operation)
{
    struct epoll_event event = {.events = (uint32_t)a[2], .data.fd = a[1]};
    return epoll_ctl(a[0], operation, a[1], &event);
}

static long epoll_add(const int32_t *a)
{
    return control(a, EPOLL_CTL_ADD);
}

static long epoll_modify(const int32_t *a)
{
    return control(a, EPOLL_CTL_MOD);
}

static long epoll_delete(const int32_t *a)
{
    return control(a, EPOLL_CTL_DEL);
}

/* The detail does not depend on the order of the events. */
static long note_events(long count, const struct epoll_event *events)
{
    long sum = 0;
    for (long i = 0; i < count; i++)
        sum += (long)events[i].data.fd * 100000 + events[i].events;
    set_detail(sum);
    return count;
}

static long wait_for_events(const int32_t *a)
{
    struct epoll_event events[MAX_EVENTS];
    return note_events(epoll_wait(a[0], events, a[1], milliseconds(a[2])), events);
}

static long wait_for_events_unmasked(const int32_t *a)
{
    struct epoll_event events[MAX_EVENTS];
    return note_events(epoll_pwait(a[0], events, MAX_EVENTS, milliseconds(a[1]), &no_signals),
                       events);
}

#define ANY DESCRIPTORS(POLLS)
#define POLLER DESCRIPTORS(IS_EPOLL)
#define TIMEOUT DOMAIN(timeout_words)

const struct call polling_calls[] = {
    {"poll", poll_one, 16, WAITS_ALONE, TOPIC_POLL, {ANY, DOMAIN(poll_events), TIMEOUT}},
    {"ppoll", poll_two, 5, WAITS_ALONE, TOPIC_POLL, {ANY, ANY, TIMEOUT}},
    {"ppoll-unmasked", poll_unmasked, 5, WAITS_ALONE, TOPIC_POLL | TOPIC_SIGNAL, {ANY, TIMEOUT}},
    {"select", select_one, 6, WAITS_ALONE, TOPIC_POLL, {ANY, DOMAIN(select_sets), TIMEOUT}},
    {"epoll-add", epoll_add, 30, NEVER_WAITS, 0, {POLLER, ANY, DOMAIN(epoll_events)}},
    {"epoll-modify", epoll_modify, 6, NEVER_WAITS, 0, {POLLER, ANY, DOMAIN(epoll_events)}},
    {"epoll-delete", epoll_delete, 2, NEVER_WAITS, 0, {POLLER, ANY}},
    {"epoll-wait", wait_for_events, 30, WAITS_FOR_EVENTS, 0, {POLLER, DOMAIN(capacities), TIMEOUT}},
    {"epoll-pwait", wait_for_events_unmasked, 5, WAITS_FOR_EVENTS, TOPIC_SIGNAL, {POLLER, TIMEOUT}},
    {0},
};
