/* Threads and processes made without libc, many short threads, and sleepers beside busy ones. */
#include "../cases.h"

#include <linux/futex.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

enum { STACK_BYTES = 1 << 16 };

#define AS_THREAD (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD)

static _Alignas(16) char stacks[2][STACK_BYTES];
static atomic_int count;

static int add_safely(void *unused)
{
    (void)unused;
    count++;
    return 0;
}

static int add_carelessly(void *unused)
{
    (void)unused;
    count = count + 1;
    return 0;
}

static void add_in_bare_threads(int (*add)(void *))
{
    static atomic_int running[2] = {1, 1};
    for (int i = 0; i < 2; i++)
        CHECK(clone(add, stacks[i] + STACK_BYTES, AS_THREAD | CLONE_CHILD_CLEARTID, NULL, NULL,
                    NULL, &running[i]) > 0);
    for (int i = 0; i < 2; i++)
        while (running[i])
            syscall(SYS_futex, &running[i], FUTEX_WAIT, 1, NULL);
    CHECK(count == 2);
}

CASE(bare_threads_are_joined)
{
    add_in_bare_threads(add_safely);
}

BROKEN_CASE(bare_threads_race)
{
    add_in_bare_threads(add_carelessly);
}

static sem_t tokens[2];

static void *pass_token(void *first)
{
    for (;;) {
        sem_wait(&tokens[first == NULL]);
        sem_post(&tokens[first != NULL]);
    }
    return NULL;
}

CASE_OF_KIND("long", sleeps_beside_hand_overs)
{
    CHECK(sem_init(&tokens[0], 0, 1) == 0 && sem_init(&tokens[1], 0, 0) == 0);
    start_thread(pass_token, tokens);
    start_thread(pass_token, NULL);
    usleep(50000);
    _exit(0);
}

static void *call_for_ever(void *unused)
{
    for (;;)
        getppid();
    return unused;
}

CASE_OF_KIND("long", sleeps_beside_calls)
{
    start_thread(call_for_ever, NULL);
    usleep(20000);
    _exit(0);
}

#define FOUR_TIMES(code) code code code code

static void *reach_many_sites(void *unused)
{
    FOUR_TIMES(FOUR_TIMES(FOUR_TIMES(FOUR_TIMES(FOUR_TIMES(count = count + 1;)))))
    return unused;
}

/* Together they make more visits than the table holds. */
CASE_OF_KIND("long", many_short_threads)
{
    for (int i = 0; i < 1100; i++)
        join(start_thread(reach_many_sites, NULL));
}

enum { CROWD = 40 };

/* Each child waits for a byte on its own socket, and then for the end of a pipe that all share. */
static void serve_crowd(int served)
{
    int sockets[CROWD][2], lifeline[2], status = 0;
    char byte = 0;
    CHECK(pipe(lifeline) == 0);
    for (int i = 0; i < CROWD; i++) {
        CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets[i]) == 0);
        if (fork() == 0) {
            close(lifeline[1]);
            _exit(read(sockets[i][0], &byte, 1) != 1 || read(lifeline[0], &byte, 1) != 0);
        }
    }
    usleep(1000);
    for (int i = served; i-- > 0;)
        CHECK(write(sockets[i][1], &byte, 1) == 1);
    usleep(1000);
    CHECK(dup2(lifeline[0], lifeline[1]) >= 0); /* a close that names no channel */
    for (int i = 0; i < CROWD; i++)
        CHECK(wait(&status) > 0 && status == 0);
}

CASE_OF_KIND("long", wakes_a_crowd)
{
    serve_crowd(CROWD);
}

BROKEN_CASE(forgets_one_of_a_crowd)
{
    serve_crowd(CROWD - 1);
}

/* It blocks between its reads of the clock, and nothing else moves that much. */
LOOSE_CASE(hands_over_until_time_is_up)
{
    pthread_t other;
    CHECK(pthread_create(&other, NULL, pass_token, NULL) == 0);
    struct timespec start, time;
    clock_gettime(CLOCK_MONOTONIC, &start);
    do {
        sem_post(&tokens[1]);
        sem_wait(&tokens[0]);
        clock_gettime(CLOCK_MONOTONIC, &time);
    } while ((time.tv_sec - start.tv_sec) * 1000 + (time.tv_nsec - start.tv_nsec) / 1000000 < 200);
}

static void *make_room(void *limit)
{
    CHECK(setrlimit(RLIMIT_AS, limit) == 0);
    return NULL;
}

VIRTUAL_CASE(retries_until_there_is_memory)
{
    static struct rlimit wide;
    CHECK(getrlimit(RLIMIT_AS, &wide) == 0);
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){256L << 20, wide.rlim_max}) == 0);
    pthread_t other;
    CHECK(pthread_create(&other, NULL, make_room, &wide) == 0);
    int tries = 0;
    while (mmap(NULL, 1L << 30, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
        tries++;
    CHECK(tries > 0 && tries < 100);
}
