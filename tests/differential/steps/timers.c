#include "stage.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* Two and a half hours ago, so that an hourly timer has expired three times. */
enum { PAST = -2, PAST_SECONDS = 5 * HOUR / 2 };

static const struct word starts[] = {{"soon", SOON, TOPIC_SOON, 0},
                                     {"soon", SOON, TOPIC_SOON, 0},
                                     {"past", PAST, TOPIC_SOON, 0},
                                     {"hour", HOUR, TOPIC_HOUR, 0},
                                     WORD("off", 0)};
static const struct word delays[] = {
    {"soon", SOON, TOPIC_SOON, 0}, {"hour", HOUR, TOPIC_HOUR, 0}, {"0", 0, TOPIC_SOON, 0}};
static const struct word periods[] = {
    WORD("once", 0), WORD("once", 0), {"hourly", HOUR, TOPIC_HOUR, 0}};
static const struct word clocks[] = {NAMED(CLOCK_MONOTONIC), NAMED(CLOCK_REALTIME)};

/* Each actor has one POSIX timer for its process and one for its thread. */
static const struct word receivers[] = {WORD("process", 0), WORD("thread", 1)};
static __thread int timer_ids[COUNT_OF(receivers)] = {-1, -1};

static struct itimerspec setting(int32_t start, int32_t period)
{
    return (struct itimerspec){
        .it_interval = {.tv_sec = period},
        .it_value = start == PAST ? (struct timespec){.tv_sec = time(NULL) - PAST_SECONDS}
                                  : *relative_time(start)};
}

static long note_setting(long result, const struct itimerspec *setting)
{
    if (result == 0)
        set_detail(rounded_minutes(setting->it_value.tv_sec) * 100 +
                   rounded_minutes(setting->it_interval.tv_sec));
    return result;
}

static long set_timerfd(const int32_t *a)
{
    struct itimerspec old, new = setting(a[0], a[1]);
    return note_setting(timerfd_settime(TIMER, a[0] == PAST ? TFD_TIMER_ABSTIME : 0, &new, &old),
                        &old);
}

static long get_timerfd(const int32_t *a)
{
    (void)a;
    struct itimerspec old;
    return note_setting(timerfd_gettime(TIMER, &old), &old);
}

static long set_alarm(const int32_t *a)
{
    struct itimerval old, new = {.it_interval = {.tv_sec = a[1]}};
    TIMESPEC_TO_TIMEVAL(&new.it_value, relative_time(a[0]));
    const long result = setitimer(ITIMER_REAL, &new, &old);
    return note_setting(
        result, &(struct itimerspec){{old.it_interval.tv_sec, 0}, {old.it_value.tv_sec, 0}});
}

static long cancel_alarm(const int32_t *a)
{
    (void)a;
    return rounded_minutes(alarm(0));
}

/* Whether changing a timer takes back its pending signal depends on the kernel's version. */
static bool is_alarm_pending(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, SIGALRM);
}

static long set_timer(const int32_t *a)
{
    if (is_alarm_pending())
        return from_error(EBUSY);
    int *id = &timer_ids[a[0]];
    struct sigevent event = {.sigev_signo = SIGALRM,
                             .sigev_notify = a[0] ? SIGEV_THREAD_ID : SIGEV_SIGNAL,
                             ._sigev_un._tid = self->tid};
    if (*id < 0 && syscall(SYS_timer_create, CLOCK_REALTIME, &event, id))
        return -1;
    /* Linux prefers the thread that happens to be running as a process's timer expires. */
    const int32_t start = a[1] == PAST && !a[0] ? SOON : a[1];
    struct itimerspec old, new = setting(start, a[2]);
    return note_setting(
        syscall(SYS_timer_settime, *id, start == PAST ? TIMER_ABSTIME : 0, &new, &old), &old);
}

static long get_overrun(const int32_t *a)
{
    return syscall(SYS_timer_getoverrun, timer_ids[a[0]]);
}

static long delete_timer(const int32_t *a)
{
    if (is_alarm_pending())
        return from_error(EBUSY);
    const int id = timer_ids[a[0]];
    timer_ids[a[0]] = -1;
    return syscall(SYS_timer_delete, id);
}

static long sleep_for(const int32_t *a)
{
    struct timespec left = {0};
    const long result = nanosleep(relative_time(a[0]), &left);
    set_detail(result ? rounded_minutes(left.tv_sec) : 0);
    return result;
}

static long sleep_until(const int32_t *a)
{
    return from_error(clock_nanosleep(a[0], TIMER_ABSTIME, absolute_time(a[0], a[1]), NULL));
}

/* clang-format off */
const struct call timer_calls[] = {
    {"timerfd-set", set_timerfd, 24, NEVER_WAITS, TOPIC_TIMERFD, {DOMAIN(starts), DOMAIN(periods)}},
    {"timerfd-get", get_timerfd, 4, NEVER_WAITS, TOPIC_TIMERFD, {{0}}},
    {"setitimer", set_alarm, 12, NEVER_WAITS, TOPIC_TIMER, {DOMAIN(delays), DOMAIN(periods)}},
    {"alarm-off", cancel_alarm, 2, NEVER_WAITS, TOPIC_TIMER, {{0}}},
    {"timer-set", set_timer, 16, NEVER_WAITS, TOPIC_TIMER,
     {DOMAIN(receivers), DOMAIN(starts), DOMAIN(periods)}},
    {"timer-overrun", get_overrun, 3, NEVER_WAITS, TOPIC_TIMER, {DOMAIN(receivers)}},
    {"timer-delete", delete_timer, 2, NEVER_WAITS, TOPIC_TIMER, {DOMAIN(receivers)}},
    {"sleep", sleep_for, 6, WAITS_ALONE, TOPIC_TIMER, {DOMAIN(delays)}},
    {"sleep-until", sleep_until, 3, WAITS_ALONE, TOPIC_TIMER, {DOMAIN(clocks), DOMAIN(delays)}},
    {0},
};
/* clang-format on */
