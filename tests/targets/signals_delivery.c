/* Masks, handlers and the ways of waiting for a signal. */
#include "cases.h"

#include <poll.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/signalfd.h>

static atomic_int caught;
static pthread_t main_thread;
static int ends[2];

static void count(int signal)
{
    (void)signal;
    caught++;
}

static void *signal_process(void *unused)
{
    block(SIGUSR1);
    CHECK(sigqueue(getpid(), SIGUSR1, (union sigval){42}) == 0);
    return unused;
}

CASE(own_signal_arrives_before_kill_returns)
{
    handle(SIGUSR1, count, 0);
    CHECK(kill(getpid(), SIGUSR1) == 0 && caught == 1 && raise(SIGUSR1) == 0 && caught == 2);
    const sigset_t set = block(SIGUSR1);
    CHECK(raise(SIGUSR1) == 0 && raise(SIGUSR1) == 0 && caught == 2);
    CHECK(sigprocmask(SIG_UNBLOCK, &set, NULL) == 0 && caught == 3);
}

CASE(sigwait_signalfd_sigsuspend_ppoll)
{
    const sigset_t set = block(SIGUSR1), none = {0};
    siginfo_t info;
    struct signalfd_siginfo record;
    handle(SIGUSR1, count, SA_RESTART);
    FAILS(sigtimedwait(&set, &info, &(struct timespec){0, 1000000}), EAGAIN);
    start_thread(signal_process, NULL);
    CHECK(sigwaitinfo(&set, &info) == SIGUSR1 && info.si_int == 42);
    start_thread(signal_process, NULL);
    CHECK(read(signalfd(-1, &set, 0), &record, sizeof record) > 0 && record.ssi_int == 42);
    start_thread(signal_process, NULL);
    FAILS(sigsuspend(&none), EINTR);
    start_thread(signal_process, NULL);
    FAILS(ppoll(NULL, 0, NULL, &none), EINTR);
    CHECK(caught == 2 && raise(SIGUSR1) == 0 && caught == 2);
}

BROKEN_CASE(signal_comes_before_pause)
{
    handle(SIGUSR1, count, 0);
    start_thread(signal_process, NULL);
    if (!caught)
        pause();
}

static atomic_bool finished;

static void *pester(void *writes)
{
    while (writes ? caught < 3 : !finished) {
        pthread_kill(main_thread, SIGUSR1);
        usleep(500);
    }
    CHECK(write(ends[1], "x", 1) == 1);
    return NULL;
}

static pthread_t start_pestering(int flags)
{
    main_thread = pthread_self();
    handle(SIGUSR1, count, flags);
    CHECK(pipe(ends) == 0);
    return start_thread(pester, flags ? "" : NULL);
}

CASE(sa_restart_resumes_a_read)
{
    char byte;
    start_pestering(SA_RESTART);
    CHECK(read(ends[0], &byte, 1) == 1 && caught >= 3);
}

CASE(a_handler_interrupts_each_wait)
{
    static sem_t never;
    struct timespec left = {0};
    char byte;
    const pthread_t thread = start_pestering(0);
    FAILS(read(ends[0], &byte, 1), EINTR);
    FAILS(sem_wait(&never), EINTR);
    FAILS(poll(NULL, 0, -1), EINTR);
    FAILS(nanosleep(&(struct timespec){100, 0}, &left), EINTR);
    CHECK(left.tv_sec > 90);
    finished = true;
    join(thread);
}

static void *do_nothing(void *unused)
{
    return unused;
}

CASE(sigchld)
{
    const sigset_t none = {0};
    handle(SIGCHLD, count, 0);
    block(SIGCHLD);
    const pid_t child = start_child(do_nothing, NULL);
    while (!caught)
        sigsuspend(&none);
    CHECK(waitpid(child, NULL, WNOHANG) == child);
    signal(SIGCHLD, SIG_IGN);
    start_child(do_nothing, NULL);
    FAILS(wait(NULL), ECHILD);
}

static sigjmp_buf escape;

static void jump_out(int signal)
{
    siglongjmp(escape, signal);
}

CASE(jumping_out_of_a_blocked_call)
{
    char byte;
    handle(SIGALRM, jump_out, SA_RESTART);
    CHECK(pipe(ends) == 0);
    for (volatile int i = 0; i < 3; i++) {
        if (sigsetjmp(escape, true) == 0) {
            ualarm(1000, 0);
            CHECK(read(ends[0], &byte, 1) == 99);
        }
    }
    join(start_thread(do_nothing, NULL));
}

static char alternate[1 << 16];

static void check_stack(int signal)
{
    CHECK((uintptr_t)&signal - (uintptr_t)alternate < sizeof alternate);
    usleep(10);
    jump_out(signal);
}

CASE(fault_on_an_alternate_stack)
{
    volatile char *page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL);
    handle(SIGSEGV, check_stack, SA_ONSTACK);
    const pthread_t other = start_thread(do_nothing, NULL);
    if (sigsetjmp(escape, true) == 0) {
        *page = 1;
        abort();
    }
    join(other);
}

static void *raise_twice(void *unused)
{
    struct sigaction now;
    handle(SIGUSR1, count, (int)SA_RESETHAND);
    raise(SIGUSR1);
    CHECK(sigaction(SIGUSR1, NULL, &now) == 0 && now.sa_handler == SIG_DFL);
    raise(SIGUSR1);
    return unused;
}

static void *write_to_nobody(void *unused)
{
    CHECK(pipe(ends) == 0 && close(ends[0]) == 0 && write(ends[1], "x", 1) == 99);
    return unused;
}

CASE(default_actions_kill)
{
    CHECK(reap(start_child(raise_twice, NULL)) == SIGUSR1);
    CHECK(reap(start_child(write_to_nobody, NULL)) == SIGPIPE);
}

static void *spin_until_caught(void *unused)
{
    while (!caught)
        continue;
    return unused;
}

CASE(signal_ends_a_spin)
{
    handle(SIGUSR1, count, 0);
    const pthread_t spinner = start_thread(spin_until_caught, NULL);
    usleep(100);
    pthread_kill(spinner, SIGUSR1);
    join(spinner);
}
