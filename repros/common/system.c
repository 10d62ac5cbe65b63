#include "system.h"

#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

ssize_t read_fully(int descriptor, void *buffer, size_t size)
{
    size_t done = 0;
    while (done < size) {
        const ssize_t count =
            TEMP_FAILURE_RETRY(read(descriptor, (char *)buffer + done, size - done));
        if (count < 0)
            return -1;
        if (count == 0)
            break;
        done += (size_t)count;
    }
    return (ssize_t)done;
}

bool write_fully(int descriptor, const void *buffer, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t count =
            TEMP_FAILURE_RETRY(write(descriptor, (const char *)buffer + done, size - done));
        if (count < 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

int64_t monotonic_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NANOSECONDS_PER_SECOND + now.tv_nsec;
}

pid_t start_child(void)
{
    const pid_t child = fork();
    if (child < 0)
        die("cannot start a process");
    return child;
}

int await_child(pid_t child)
{
    int status;
    if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        die("cannot wait for a process");
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void die(const char *what)
{
    err(EXIT_FAILURE, "%s", what);
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        die("cannot allocate memory");
    return memory;
}
