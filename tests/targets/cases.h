/* For a target made of small cases that check themselves. `TARGET NAME` runs one, and `TARGET`
 * lists them. A CASE must pass with or without jostle, so the kernel checks what it expects. A
 * VIRTUAL_CASE needs jostle's clock or processors. A BROKEN_CASE has a bug for jostle to find.
 * A LOOSE_CASE passes, but depends on something that jostle does not control. */
#ifndef JOSTLE_TEST_CASES_H
#define JOSTLE_TEST_CASES_H

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

struct test_case {
    const char *kind;
    const char *name;
    void (*run)(void);
};

#define CASE_OF_KIND(kind, name)                                                                  \
    static void case_##name(void);                                                                \
    __attribute__((used, aligned(8),                                                              \
                   section("cases"))) static const struct test_case entry_##name = {kind, #name,  \
                                                                                    case_##name}; \
    static void case_##name(void)

#define CASE(name) CASE_OF_KIND("real", name)
#define VIRTUAL_CASE(name) CASE_OF_KIND("virtual", name)
#define LOOSE_CASE(name) CASE_OF_KIND("loose", name)
#define BROKEN_CASE(name) CASE_OF_KIND("broken", name)

#define CHECK(condition) check(condition, #condition, __LINE__)
#define FAILS(call, error) CHECK((call) == -1 && errno == (error))

static inline void check(bool holds, const char *text, int line)
{
    if (!holds) {
        fprintf(stderr, "line %d: %s is false (%m)\n", line, text);
        abort();
    }
}

static inline pthread_t start_thread(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, body, argument) == 0);
    return thread;
}

static inline void *join(pthread_t thread)
{
    void *result = NULL;
    CHECK(pthread_join(thread, &result) == 0);
    return result;
}

static inline pid_t start_child(void *(*body)(void *), void *argument)
{
    const pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        body(argument);
        _exit(0);
    }
    return child;
}

/* The wait status. */
static inline int reap(pid_t child)
{
    int status = 0;
    while (waitpid(child, &status, 0) != child)
        CHECK(errno == EINTR);
    return status;
}

static inline int64_t milliseconds(clockid_t clock)
{
    struct timespec time;
    CHECK(clock_gettime(clock, &time) == 0);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static inline struct timespec in_milliseconds(clockid_t clock, int64_t wait)
{
    const int64_t then = milliseconds(clock) + wait + 1;
    return (struct timespec){then / 1000, then % 1000 * 1000000};
}

static inline void handle(int signal, void (*handler)(int), int flags)
{
    CHECK(sigaction(signal, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL) ==
          0);
}

static inline sigset_t block(int signal)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    CHECK(pthread_sigmask(SIG_BLOCK, &set, NULL) == 0);
    return set;
}

static inline void enter_tmpdir(void)
{
    char folder[] = "case-XXXXXX";
    const char *parent = getenv("TMPDIR");
    CHECK(parent && chdir(parent) == 0 && mkdtemp(folder) && chdir(folder) == 0);
}

/* What follows the case's name on the command line. */
static char **case_arguments;

extern const struct test_case __start_cases[], __stop_cases[];

int main(int argc, char **argv)
{
    case_arguments = argv + 2;
    for (const struct test_case *entry = __start_cases; entry != __stop_cases; entry++) {
        if (argc < 2) {
            printf("%s %s\n", entry->kind, entry->name);
        } else if (strcmp(argv[1], entry->name) == 0) {
            entry->run();
            return 0;
        }
    }
    return argc < 2 ? 0 : 2;
}

#endif
