/* A call that is given memory that is not there fails, and the program goes on. */
#include "../cases.h"

#include <linux/futex.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>

#define REFUSED(...) FAILS(syscall(__VA_ARGS__), EFAULT)

static void *absent(void)
{
    return mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

CASE(times)
{
    void *bad = absent();
    REFUSED(SYS_nanosleep, bad, NULL);
    REFUSED(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, bad, NULL);
    REFUSED(SYS_clock_gettime, CLOCK_MONOTONIC, bad);
    REFUSED(SYS_gettimeofday, bad, NULL);
    REFUSED(SYS_time, bad);
    REFUSED(SYS_times, bad);
    REFUSED(SYS_getitimer, ITIMER_REAL, bad);
    REFUSED(SYS_setitimer, ITIMER_REAL, bad, NULL);
    const int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    REFUSED(SYS_timerfd_settime, timer, 0, bad, NULL);
    REFUSED(SYS_timerfd_gettime, timer, bad);
}

CASE(waits)
{
    void *bad = absent();
    struct epoll_event event;
    const int poller = epoll_create1(0);
    REFUSED(SYS_futex, bad, FUTEX_WAIT, 0, NULL);
    REFUSED(SYS_futex, &(int){0}, FUTEX_WAIT, 0, bad);
    REFUSED(SYS_select, 1, bad, NULL, NULL, NULL);
    REFUSED(SYS_select, 0, NULL, NULL, NULL, bad);
    REFUSED(SYS_pselect6, 0, NULL, NULL, NULL, NULL, bad);
    REFUSED(SYS_ppoll, NULL, 0, bad, NULL, 8);
    REFUSED(SYS_epoll_pwait, poller, &event, 1, -1, bad, 8);
    REFUSED(SYS_rt_sigsuspend, bad, 8);
    REFUSED(SYS_rt_sigtimedwait, bad, NULL, NULL, 8);
}

CASE(others)
{
    void *bad = absent();
    REFUSED(SYS_rt_sigaction, SIGUSR1, bad, NULL, 8);
    REFUSED(SYS_stat, bad, bad);
    REFUSED(SYS_getcpu, bad, NULL, NULL);
    REFUSED(SYS_readv, 0, bad, 1);
}
