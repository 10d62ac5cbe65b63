/* What jostle does not control: a static child, a server outside the tree, and unseen waits. */
#include "cases.h"

#include <arpa/inet.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

LOOSE_CASE(reads_from_program)
{
    char line[16] = "";
    FILE *output = popen(case_arguments[0], "r");
    CHECK(poll(&(struct pollfd){fileno(output), POLLIN, 0}, 1, 20000) == 1);
    CHECK(fgets(line, sizeof line, output) && pclose(output) == 0 && !strcmp(line, "static\n"));
}

LOOSE_CASE(asks_server)
{
    const struct sockaddr_in address = {
        AF_INET, htons((uint16_t)atoi(case_arguments[0])), {htonl(INADDR_LOOPBACK)}, {0}};
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    char answer = 0;
    CHECK(connect(fd, &address, sizeof address) == 0);
    CHECK(poll(&(struct pollfd){fd, POLLIN, 0}, 1, 20000) == 1);
    CHECK(read(fd, &answer, 1) == 1 && answer == 'x');
}

static int ends[2];

/* Code that is made at run time is not patched. */
static long unseen_call(long a, long b, long c, long number)
{
    static const unsigned char code[] = {0x48, 0x89, 0xc8, 0x0f, 0x05, 0xc3}; /* rax = rcx */
    void *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return ((long (*)(long, long, long, long))memcpy(page, code, sizeof code))(a, b, c, number);
}

static void *read_unseen(void *unused)
{
    char byte;
    CHECK(unseen_call(ends[0], (long)&byte, 1, SYS_read) == 1);
    return unused;
}

LOOSE_CASE(blocks_unseen)
{
    CHECK(pipe(ends) == 0);
    const pthread_t reader = start_thread(read_unseen, NULL);
    usleep(1000);
    CHECK(write(ends[1], "x", 1) == 1);
    join(reader);
}

LOOSE_CASE(alarm_ends_an_unseen_wait)
{
    handle(SIGALRM, _exit, 0);
    CHECK(pipe(ends) == 0);
    ualarm(50000, 0);
    read_unseen(NULL);
}

static void *exit_unseen(void *call)
{
    unseen_call(0, 0, 0, (long)call);
    abort();
}

LOOSE_CASE(dies_with_the_turn)
{
    CHECK(reap(start_child(exit_unseen, (void *)SYS_exit_group)) == 0);
    join(start_thread(exit_unseen, (void *)SYS_exit));
}

LOOSE_CASE(asks_to_be_traced)
{
    ptrace(PTRACE_TRACEME, 0, NULL, NULL);
}

LOOSE_CASE(asks_for_io_uring)
{
    FAILS(syscall(SYS_io_uring_setup, 1, (char[120]){0}), EPERM);
}
