/* For cases about what a wait does, which hold on the kernel and under jostle alike. */
#ifndef JOSTLE_TEST_WAITS_H
#define JOSTLE_TEST_WAITS_H

#include "../cases.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/stat.h>

enum { MOMENT = 10000, LARGE = 1 << 20 };

static int ends[2];
static __attribute__((unused)) char buffer[LARGE];
static atomic_int sleeper, flag;

static inline bool shows(pid_t task, const char *text)
{
    char path[64], status[4096] = "";
    snprintf(path, sizeof path, "/proc/%d/status", task);
    const int fd = open(path, O_RDONLY);
    CHECK(read(fd, status, sizeof status - 1) > 0 && close(fd) == 0);
    return strstr(status, text);
}

static inline void await_sleep(pid_t task)
{
    while (!shows(task, "State:\tS"))
        usleep(1000);
}

static inline pthread_t start_sleeper(void *(*body)(void *))
{
    const pthread_t thread = start_thread(body, NULL);
    while (!sleeper)
        usleep(1000);
    await_sleep(sleeper);
    return thread;
}

static inline void interrupt(int signal)
{
    (void)signal;
    flag = gettid();
}

static inline void *write_in_halves(void *unused)
{
    CHECK(write(ends[1], "ab", 2) == 2 && usleep(MOMENT) == 0 && write(ends[1], "cd", 2) == 2);
    return unused;
}

static inline void expect_both_halves(void)
{
    const pthread_t thread = start_thread(write_in_halves, NULL);
    CHECK(read(ends[0], buffer, 9) == 4);
    join(thread);
}

static inline void connect_over_tcp(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(listener, &address, size) == 0 && listen(listener, 1) == 0);
    ends[1] = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(getsockname(listener, &address, &size) == 0 && connect(ends[1], &address, size) == 0);
    ends[0] = accept(listener, NULL, NULL);
}

static inline void ignore_signal(int signal)
{
    (void)signal;
}

#endif
