/* Threads, and every way in which libc and the kernel let them wait for each other. */
#include "cases.h"

#include <linux/futex.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <threads.h>
#include <ucontext.h>

enum { THREADS = 3, ROUNDS = 3 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static volatile int counter;
static sem_t ready, go;

static void bump(void)
{
    const int before = counter;
    sched_yield();
    counter = before + 1;
}

static void run_all(void *(*body)(void *))
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(body, NULL);
    for (int i = 0; i < THREADS; i++)
        join(threads[i]);
}

static void make_mutex(int type, int protocol, int robustness)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, type);
    pthread_mutexattr_setprotocol(&attributes, protocol);
    pthread_mutexattr_setrobust(&attributes, robustness);
    CHECK(pthread_mutex_init(&mutex, &attributes) == 0);
}

static void *count_under_mutex(void *unused)
{
    for (int i = 0; i < ROUNDS; i++) {
        CHECK(pthread_mutex_lock(&mutex) == 0);
        bump();
        CHECK(pthread_mutex_unlock(&mutex) == 0);
    }
    return unused;
}

static void *time_out_on_mutex(void *unused)
{
    const struct timespec limit = in_milliseconds(CLOCK_REALTIME, 2);
    CHECK(pthread_mutex_trylock(&mutex) == EBUSY);
    CHECK(pthread_mutex_timedlock(&mutex, &limit) == ETIMEDOUT);
    return unused;
}

CASE(mutex_kinds)
{
    for (int kind = 0; kind < 16; kind++) {
        make_mutex(kind & 3, kind & 4 ? PTHREAD_PRIO_INHERIT : PTHREAD_PRIO_NONE, kind >> 3);
        counter = 0;
        run_all(count_under_mutex);
        CHECK(counter == THREADS * ROUNDS && pthread_mutex_lock(&mutex) == 0);
        if ((kind & 3) == PTHREAD_MUTEX_ERRORCHECK)
            CHECK(pthread_mutex_lock(&mutex) == EDEADLK);
        join(start_thread(time_out_on_mutex, NULL));
        CHECK(pthread_mutex_unlock(&mutex) == 0);
    }
}

static void *die_holding(void *unused)
{
    CHECK(pthread_mutex_lock(&mutex) == 0);
    sem_post(&ready);
    usleep(1000);
    return unused;
}

CASE(robust_owner_dies)
{
    for (int protocol = PTHREAD_PRIO_NONE; protocol <= PTHREAD_PRIO_INHERIT; protocol++) {
        make_mutex(PTHREAD_MUTEX_NORMAL, protocol, PTHREAD_MUTEX_ROBUST);
        const pthread_t owner = start_thread(die_holding, NULL);
        sem_wait(&ready);
        CHECK(pthread_mutex_lock(&mutex) == EOWNERDEAD && pthread_mutex_consistent(&mutex) == 0);
        CHECK(pthread_mutex_unlock(&mutex) == 0);
        join(owner);
    }
}

static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static void *write_once(void *unused)
{
    CHECK(pthread_rwlock_wrlock(&rwlock) == 0);
    counter = 1;
    pthread_rwlock_unlock(&rwlock);
    return unused;
}

CASE(waiting_writer_turns_readers_away)
{
    pthread_rwlock_rdlock(&rwlock);
    const pthread_t writer = start_thread(write_once, NULL);
    while (pthread_rwlock_tryrdlock(&rwlock) == 0) {
        pthread_rwlock_unlock(&rwlock);
        usleep(1000);
    }
    CHECK(counter == 0);
    pthread_rwlock_unlock(&rwlock);
    join(writer);
    CHECK(counter == 1);
}

BROKEN_CASE(reader_reenters_past_writer)
{
    const pthread_t writer = start_thread(write_once, NULL);
    pthread_rwlock_rdlock(&rwlock);
    pthread_rwlock_rdlock(&rwlock);
    pthread_rwlock_unlock(&rwlock);
    pthread_rwlock_unlock(&rwlock);
    join(writer);
}

static pthread_barrier_t barrier;
static pthread_spinlock_t spinlock;
static atomic_int leaders;

static void *count_in_step(void *unused)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, bump);
    for (int round = 1; round <= ROUNDS; round++) {
        pthread_spin_lock(&spinlock);
        bump();
        pthread_spin_unlock(&spinlock);
        leaders += pthread_barrier_wait(&barrier) != 0;
        CHECK(counter == 1 + round * THREADS);
        pthread_barrier_wait(&barrier);
    }
    return unused;
}

CASE(barrier_spinlock_once)
{
    pthread_barrier_init(&barrier, NULL, THREADS);
    pthread_spin_init(&spinlock, PTHREAD_PROCESS_PRIVATE);
    run_all(count_in_step);
    CHECK(leaders == ROUNDS);
}

CASE(timed_waits_last_their_time)
{
    struct timespec limit = in_milliseconds(CLOCK_MONOTONIC, 5);
    FAILS(sem_clockwait(&go, CLOCK_MONOTONIC, &limit), ETIMEDOUT);
    CHECK(milliseconds(CLOCK_MONOTONIC) >= limit.tv_sec * 1000 + limit.tv_nsec / 1000000);
    limit = in_milliseconds(CLOCK_REALTIME, 5);
    pthread_mutex_lock(&mutex);
    while (pthread_cond_timedwait(&condition, &mutex, &limit) == 0)
        continue;
    CHECK(milliseconds(CLOCK_REALTIME) >= limit.tv_sec * 1000 + limit.tv_nsec / 1000000);
}

static mtx_t c11_mutex;
static cnd_t c11_condition;

static int count_with_c11(void *unused)
{
    (void)unused;
    mtx_lock(&c11_mutex);
    bump();
    cnd_signal(&c11_condition);
    mtx_unlock(&c11_mutex);
    return 7;
}

CASE(c11)
{
    thrd_t thread;
    int result = 0;
    mtx_init(&c11_mutex, mtx_timed);
    cnd_init(&c11_condition);
    CHECK(thrd_create(&thread, count_with_c11, NULL) == thrd_success);
    mtx_lock(&c11_mutex);
    while (counter == 0)
        CHECK(cnd_wait(&c11_condition, &c11_mutex) == thrd_success);
    mtx_unlock(&c11_mutex);
    CHECK(thrd_join(thread, &result) == thrd_success && result == 7);
}

static atomic_uint word, other_word;

static void *await_word(void *unused)
{
    while (word == 0)
        syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, NULL);
    return unused;
}

CASE(raw_futex)
{
    FAILS(syscall(SYS_futex, &word, FUTEX_WAIT, 1, NULL), EAGAIN);
    FAILS(syscall(SYS_futex, &word, FUTEX_WAIT, 0, &(struct timespec){0, -1}), EINVAL);
    const pthread_t first = start_thread(await_word, NULL), second = start_thread(await_word, NULL);
    usleep(1000);
    word = 1;
    CHECK(syscall(SYS_futex, &word, FUTEX_CMP_REQUEUE_PRIVATE, 1, 9, &other_word, 1) >= 0);
    syscall(SYS_futex, &other_word, FUTEX_WAKE_PRIVATE, 9);
    join(first);
    join(second);
}

static void unlock_and_count(void *unused)
{
    (void)unused;
    counter++;
    CHECK(pthread_mutex_unlock(&mutex) == 0);
}

static void *wait_for_ever(void *way)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    pthread_mutex_lock(&mutex);
    pthread_cleanup_push(unlock_and_count, NULL);
    for (char byte;;) {
        if (*(const int *)way == 0)
            pthread_cond_wait(&condition, &mutex);
        else if (*(const int *)way == 1)
            sem_wait(&go);
        else if (*(const int *)way == 2)
            sleep(1000);
        else if (read(ends[0], &byte, 1) == 0)
            break;
    }
    pthread_cleanup_pop(0);
    return NULL;
}

CASE(cancellation)
{
    for (int way = 0; way < 4; way++) {
        const pthread_t thread = start_thread(wait_for_ever, &way);
        usleep(100);
        CHECK(pthread_cancel(thread) == 0 && join(thread) == PTHREAD_CANCELED);
        CHECK(counter == way + 1);
    }
}

static void *post_ready(void *unused)
{
    sem_post(&ready);
    return unused;
}

CASE(detached_threads_reuse_stacks)
{
    for (int i = 0; i < 8; i++) {
        pthread_detach(start_thread(post_ready, NULL));
        sem_wait(&ready);
    }
}

static void *outlive(void *main_thread)
{
    join(*(pthread_t *)main_thread);
    return NULL;
}

CASE(main_thread_exits_first)
{
    static pthread_t main_thread;
    main_thread = pthread_self();
    start_thread(outlive, &main_thread);
    pthread_exit(NULL);
}

static void *run_on_fiber(void *unused)
{
    char stack[16384];
    ucontext_t home, fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber.uc_link = &home;
    makecontext(&fiber, (void (*)(void))count_under_mutex, 0);
    swapcontext(&home, &fiber);
    return unused;
}

CASE(fibers)
{
    run_all(run_on_fiber);
    CHECK(counter == THREADS * ROUNDS);
}

static void *use_libc_locks(void *unused)
{
    flockfile(stdout);
    bump();
    printf("%d\n", counter);
    funlockfile(stdout);
    return unused;
}

CASE(stdio_locks)
{
    run_all(use_libc_locks);
    CHECK(counter == THREADS);
}

/* setgid has every thread make the call, from a signal handler. */
CASE(setgid_reaches_every_thread)
{
    const pthread_t waiter = start_thread(await_word, NULL);
    CHECK(setgid(getgid()) == 0);
    word = 1;
    syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1);
    join(waiter);
}
