/* Processes that run in their parent's memory, and threads with storage of their own making. */
#include "../cases.h"

#include <asm/prctl.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>

enum { STACK_BYTES = 1 << 16 };

#define AS_THREAD (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD)

static _Alignas(16) char stack[STACK_BYTES];
static atomic_int count;
static volatile int careless_count;

static pid_t start_sharer(int (*function)(void *), int flags, void *argument)
{
    const pid_t child = clone(function, stack + STACK_BYTES, CLONE_VM | SIGCHLD | flags, argument);
    CHECK(child > 0);
    return child;
}

static void await_count(void)
{
    while (!count)
        syscall(SYS_futex, &count, FUTEX_WAIT_PRIVATE, 0, NULL);
}

static int count_late(void *unused)
{
    (void)unused;
    usleep(1000);
    count++;
    syscall(SYS_futex, &count, FUTEX_WAKE_PRIVATE, 1);
    return 0;
}

CASE(a_sharer_wakes_a_private_futex)
{
    const pid_t child = start_sharer(count_late, 0, NULL);
    await_count();
    CHECK(reap(child) == 0);
}

static void note_signal(int signal)
{
    count = signal;
}

static int catch_and_signal(void *unused)
{
    (void)unused;
    signal(SIGURG, note_signal);
    usleep(1000);
    return kill(getppid(), SIGURG);
}

CASE(a_sharer_sets_its_parents_handler)
{
    sigset_t urgent = {0};
    sigaddset(&urgent, SIGURG);
    sigprocmask(SIG_BLOCK, &urgent, NULL);
    const pid_t child = start_sharer(catch_and_signal, CLONE_SIGHAND, NULL);
    sigsuspend(&(sigset_t){0});
    CHECK(reap(child) == 0 && count == SIGURG);
}

static int run_true(void *unused)
{
    (void)unused;
    return execl("/bin/true", "true", NULL);
}

static int sleep_for_ever(void *unused)
{
    (void)unused;
    return pause();
}

CASE(a_sharer_calls_exec_or_is_killed)
{
    CHECK(reap(start_sharer(run_true, CLONE_FILES, NULL)) == 0);
    const pid_t child = start_sharer(sleep_for_ever, 0, NULL);
    usleep(1000);
    CHECK(kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child);
}

static int add_carelessly(void *unused)
{
    (void)unused;
    careless_count = careless_count + 1;
    return 0;
}

BROKEN_CASE(a_sharer_races)
{
    const pid_t child = start_sharer(add_carelessly, 0, NULL);
    add_carelessly(NULL);
    CHECK(reap(child) == 0 && careless_count == 2);
}

BROKEN_CASE(a_sharer_is_never_woken)
{
    reap(start_sharer(sleep_for_ever, 0, NULL));
}

/* All of it must stay as it is, on both sides of the thread pointer. */
static _Alignas(64) long storage[2048];
static long *const pointer = &storage[1024];
static atomic_int is_running;

static void start_with_own_storage(int (*function)(void *))
{
    is_running = 1;
    CHECK(clone(function, stack + STACK_BYTES, AS_THREAD | CLONE_SETTLS | CLONE_CHILD_CLEARTID,
                NULL, NULL, pointer, &is_running) > 0);
}

static void join_it(void)
{
    while (is_running)
        syscall(SYS_futex, &is_running, FUTEX_WAIT, 1, NULL);
}

static int count_if_storage_is_own(void *unused)
{
    (void)unused;
    long *base = NULL;
    syscall(SYS_arch_prctl, ARCH_GET_FS, &base);
    count += base == pointer;
    syscall(SYS_futex, &count, FUTEX_WAKE_PRIVATE, 1);
    return 0;
}

static void *await_it(void *unused)
{
    await_count();
    return unused;
}

CASE(storage_of_its_own_is_left_alone)
{
    pthread_t earlier, later;
    CHECK(pthread_create(&earlier, NULL, await_it, NULL) == 0);
    start_with_own_storage(count_if_storage_is_own);
    join_it();
    CHECK(pthread_create(&later, NULL, await_it, NULL) == 0);
    CHECK(pthread_join(earlier, NULL) == 0 && pthread_join(later, NULL) == 0);
    for (size_t i = 0; i < sizeof storage / sizeof *storage; i++)
        CHECK(storage[i] == 0);
}

BROKEN_CASE(a_thread_with_its_own_storage_races)
{
    start_with_own_storage(add_carelessly);
    add_carelessly(NULL);
    join_it();
    CHECK(careless_count == 2);
}

LOOSE_CASE(uses_both_registers)
{
    CHECK(syscall(SYS_arch_prctl, ARCH_SET_GS, storage) == 0);
    start_with_own_storage(add_carelessly);
    join_it();
}
