/* Futexes do what the kernel's do. */
#include "../cases.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>

enum { PAGE = 4096, MOMENT = 20000 };

static uint32_t word, second;
static atomic_int woken;

static long futex(void *address, int operation, uint32_t value, long count, void *other,
                  uint32_t last)
{
    return syscall(SYS_futex, address, operation, value, count, other, last);
}

static void *map(size_t size, int fd, off_t offset)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_SHARED | (fd < 0 ? MAP_ANONYMOUS : 0), fd, offset);
    CHECK(memory != MAP_FAILED);
    return memory;
}

static void *sleep_on(void *address)
{
    while (futex(address, FUTEX_WAIT, 0, 0, NULL, 0) == 0 && !woken)
        continue;
    return NULL;
}

/* Requeueing to the same word counts its sleepers, and leaves them be. */
static void await_sleepers(void *address, long count)
{
    while (futex(address, FUTEX_CMP_REQUEUE, 0, INT32_MAX, address, 0) != count)
        usleep(1000);
}

CASE(a_word_is_known_by_its_memory)
{
    const int fd = memfd_create("words", 0);
    CHECK(ftruncate(fd, 3 * PAGE) == 0);
    char *whole = map(3 * PAGE, fd, 0), *last = map(PAGE, fd, 2 * PAGE);
    CHECK(munmap(whole + PAGE, PAGE) == 0);
    last = mremap(last, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, whole + PAGE);
    const pthread_t thread = start_thread(sleep_on, whole + 2 * PAGE);
    await_sleepers(last, 1);
    woken = true;
    CHECK(futex(whole, FUTEX_WAKE, 1, 0, NULL, 0) == 0);
    CHECK(futex(whole + 2 * PAGE, FUTEX_WAKE_PRIVATE, 1, 0, NULL, 0) == 0);
    CHECK(futex(last, FUTEX_WAKE, 1, 0, NULL, 0) == 1);
    join(thread);
}

static void *sleep_in_segment(void *address)
{
    while (!((volatile uint32_t *)address)[1])
        futex(address, FUTEX_WAIT, 0, 0, NULL, 0);
    return NULL;
}

CASE(one_wake_wakes_one_process)
{
    const int id = shmget(IPC_PRIVATE, PAGE, 0600);
    void *here = shmat(id, NULL, 0), *there = shmat(id, NULL, 0);
    CHECK(shmctl(id, IPC_RMID, NULL) == 0);
    const pid_t children[] = {start_child(sleep_in_segment, here),
                              start_child(sleep_in_segment, there)};
    await_sleepers(here, 2);
    ((volatile uint32_t *)here)[1] = true;
    CHECK(futex(map(PAGE, -1, 0), FUTEX_WAKE, 1, 0, NULL, 0) == 0);
    CHECK(futex(here, FUTEX_WAKE, 1, 0, NULL, 0) == 1 &&
          futex(here, FUTEX_WAKE, 9, 0, NULL, 0) == 1);
    CHECK(reap(children[0]) == 0 && reap(children[1]) == 0);
}

CASE(an_operation_decides_the_second_wake)
{
    const pthread_t thread = start_thread(sleep_on, &second);
    await_sleepers(&second, 1);
    woken = true;
    CHECK(futex(&word, FUTEX_WAKE_OP, 1, 1, &second,
                FUTEX_OP(FUTEX_OP_ADD, 1, FUTEX_OP_CMP_GT, 0)) == 0);
    CHECK(futex(&word, FUTEX_WAKE_OP, 1, 1, &second,
                FUTEX_OP(FUTEX_OP_ADD, 1, FUTEX_OP_CMP_GT, 0)) == 1);
    CHECK(second == 2);
    join(thread);
}

CASE(bad_arguments_are_refused)
{
    void *closed = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    FAILS(futex(closed, FUTEX_WAIT, 0, 0, NULL, 0), EFAULT);
    FAILS(futex((char *)&word + 1, FUTEX_WAKE, 1, 0, NULL, 0), EINVAL);
    FAILS(futex(&word, FUTEX_WAKE | FUTEX_CLOCK_REALTIME, 1, 0, NULL, 0), ENOSYS);
    FAILS(futex(&word, FUTEX_CMP_REQUEUE, 1, -1, &second, 0), EINVAL);
    FAILS(futex(&word, FUTEX_UNLOCK_PI, 0, 0, NULL, 0), EPERM);
    word = FUTEX_TID_MASK;
    FAILS(futex(&word, FUTEX_LOCK_PI, 0, 0, NULL, 0), ESRCH);
}

static void *lock_and_end(void *lock)
{
    CHECK(futex(lock, FUTEX_LOCK_PI, 0, 0, NULL, 0) == 0);
    woken = true;
    while (!(*(volatile uint32_t *)lock & FUTEX_WAITERS))
        usleep(1000);
    usleep(MOMENT);
    return NULL;
}

CASE(a_dead_owner_passes_its_lock_on)
{
    const pthread_t thread = start_thread(lock_and_end, &word);
    while (!woken)
        usleep(1000);
    CHECK(futex(&word, FUTEX_LOCK_PI, 0, 0, NULL, 0) == 0);
    CHECK((pid_t)(word & FUTEX_TID_MASK) == gettid() && (word & FUTEX_OWNER_DIED));
    join(thread);
}

static struct robust {
    pthread_mutex_t mutex;
    sem_t locked;
} * robust;

static void *hold(void *program)
{
    CHECK(pthread_mutex_lock(&robust->mutex) == 0 && sem_post(&robust->locked) == 0);
    usleep(MOMENT);
    if (program)
        execlp(program, program, NULL);
    raise(SIGKILL);
    return NULL;
}

static void outlive_owner(int protocol, const char *program)
{
    pthread_mutexattr_t attributes;
    robust = map(PAGE, -1, 0);
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutexattr_setprotocol(&attributes, protocol);
    CHECK(pthread_mutex_init(&robust->mutex, &attributes) == 0 &&
          sem_init(&robust->locked, 1, 0) == 0);
    const pid_t child = start_child(hold, (void *)program);
    CHECK(sem_wait(&robust->locked) == 0 && pthread_mutex_lock(&robust->mutex) == EOWNERDEAD);
    CHECK(pthread_mutex_consistent(&robust->mutex) == 0 &&
          pthread_mutex_unlock(&robust->mutex) == 0);
    reap(child);
}

CASE(a_robust_mutex_outlives_a_process)
{
    outlive_owner(PTHREAD_PRIO_NONE, NULL);
    outlive_owner(PTHREAD_PRIO_INHERIT, NULL);
    outlive_owner(PTHREAD_PRIO_NONE, "true");
}

/* The two halves of a test with a process outside: FILE holds the word. A wakeup comes with no
 * change, and then a change with no wakeup. */
LOOSE_CASE(sleeps_in_file)
{
    uint32_t *shared = map(PAGE, open(case_arguments[0], O_RDWR), 0);
    CHECK(futex(shared, FUTEX_WAIT, 0, 0, NULL, 0) == 0);
    FAILS(futex(shared + 1, FUTEX_WAIT, 0, (long)&(struct timespec){0, 300000000}, NULL, 0),
          ETIMEDOUT);
}

LOOSE_CASE(wakes_in_file)
{
    uint32_t *shared = map(PAGE, open(case_arguments[0], O_RDWR), 0);
    for (;;) {
        shared[1] = 0;
        while (futex(shared, FUTEX_WAKE, 1, 0, NULL, 0) == 0)
            usleep(1000);
        await_sleepers(shared + 1, 1);
        shared[1] = 1;
        while (futex(shared + 1, FUTEX_CMP_REQUEUE, 0, 1, shared + 1, 1) == 1)
            usleep(1000);
    }
}

static void *check_owner(void *unused)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    CHECK(pthread_mutex_lock(&mutex) == 0 && mutex.__data.__owner == gettid());
    CHECK(pthread_mutex_unlock(&mutex) == 0);
    return unused;
}

CASE(a_mutex_names_its_owner)
{
    const pthread_t thread = start_thread(check_owner, NULL);
    check_owner(NULL);
    join(thread);
}
