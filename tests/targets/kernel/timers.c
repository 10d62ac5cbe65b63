/* Timers that count processor time, or that expire faster than their signals are taken. */
#include "../cases.h"

static volatile sig_atomic_t fired;

static void note_expiry(int signal)
{
    (void)signal;
    fired = true;
}

static void *compute_until_fired(void *unused)
{
    while (!fired)
        milliseconds(CLOCK_MONOTONIC);
    return unused;
}

CASE(a_threads_timer_counts_its_own_time)
{
    timer_t timer;
    handle(SIGALRM, note_expiry, 0);
    CHECK(timer_create(CLOCK_THREAD_CPUTIME_ID, NULL, &timer) == 0);
    const int64_t before = milliseconds(CLOCK_THREAD_CPUTIME_ID);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 5000000}, NULL) == 0);
    const pthread_t other = start_thread(compute_until_fired, NULL);
    compute_until_fired(NULL);
    CHECK(milliseconds(CLOCK_THREAD_CPUTIME_ID) - before >= 5);
    join(other);
}

/* SIGURG is dropped once it is unblocked, so no later expiry takes the place of this count. */
CASE(overruns_are_those_of_the_last_signal_taken)
{
    timer_t timer;
    const sigset_t urgent = block(SIGURG);
    CHECK(timer_create(CLOCK_MONOTONIC,
                       &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGURG},
                       &timer) == 0);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){{0, 100}, {0, 100}}, NULL) == 0);
    usleep(10000);
    CHECK(timer_getoverrun(timer) == 0);
    sigprocmask(SIG_UNBLOCK, &urgent, NULL);
    usleep(10);
    CHECK(timer_getoverrun(timer) >= 90000);
}
