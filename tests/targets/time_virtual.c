/* The clock, everywhere that it shows. */
#include "cases.h"

#include <fcntl.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/timerfd.h>

static volatile sig_atomic_t caught;

static void count(int signal)
{
    (void)signal;
    caught++;
}

static bool is_near(double value, double expected)
{
    return value > expected - 1.5 && value < expected + 1.5;
}

static double read_uptime(int fd)
{
    char text[64] = "";
    CHECK(pread(fd, text, sizeof text - 1, 0) > 0);
    return strtod(text, NULL);
}

VIRTUAL_CASE(an_hour_passes_on_every_clock)
{
    const int uptime = open("/proc/uptime", O_RDONLY);
    const double up = read_uptime(uptime);
    const time_t date = time(NULL);
    sleep(3600);
    struct timeval day;
    struct sysinfo info;
    CHECK(gettimeofday(&day, NULL) == 0 && is_near((double)(day.tv_sec - date), 3600));
    CHECK(sysinfo(&info) == 0 && is_near((double)info.uptime, up + 3600));
    CHECK(is_near(read_uptime(uptime), up + 3600));
    CHECK(is_near((double)milliseconds(CLOCK_BOOTTIME) / 1000, up + 3600));
    CHECK(is_near((double)milliseconds(CLOCK_MONOTONIC_COARSE) / 1000, up + 3600));
    CHECK(clock() < CLOCKS_PER_SEC);
}

static void *check_own_start(void *unused)
{
    char text[1024] = "";
    sleep(50);
    CHECK(read(open("/proc/self/stat", O_RDONLY), text, sizeof text - 1) > 0);
    const char *field = strrchr(text, ')');
    for (int number = 2; number < 22; number++)
        field = strchr(field, ' ') + 1;
    CHECK(is_near((double)milliseconds(CLOCK_BOOTTIME) / 1000 - strtod(field, NULL) / 100, 50));
    return unused;
}

VIRTUAL_CASE(process_start_times)
{
    sleep(100);
    CHECK(reap(start_child(check_own_start, NULL)) == 0);
}

static double age_of(const char *path)
{
    struct stat status;
    struct statx extended;
    CHECK(stat(path, &status) == 0 && statx(AT_FDCWD, path, 0, STATX_MTIME, &extended) == 0);
    CHECK(extended.stx_mtime.tv_sec == status.st_mtime);
    return (double)(time(NULL) - status.st_mtime);
}

VIRTUAL_CASE(file_times)
{
    enter_tmpdir();
    sleep(100);
    const int fd = open("file", O_WRONLY | O_CREAT, 0600);
    sleep(100);
    CHECK(close(open("file", O_WRONLY | O_CREAT, 0600)) == 0 && is_near(age_of("file"), 100));
    CHECK(write(fd, "x", 1) == 1 && is_near(age_of("file"), 0) && is_near(age_of("."), 100));
    CHECK(mkdir("folder", 0700) == 0 && sleep(50) == 0 && is_near(age_of("folder"), 50));
    CHECK(futimens(fd, NULL) == 0 && is_near(age_of("file"), 0));
    const struct timespec earlier = {time(NULL) - 250, 0};
    CHECK(futimens(fd, (struct timespec[]){earlier, earlier}) == 0 && is_near(age_of("file"), 250));
}

VIRTUAL_CASE(polling_the_clock_ends)
{
    for (const int64_t end = milliseconds(CLOCK_MONOTONIC) + 1000;
         milliseconds(CLOCK_MONOTONIC) < end;)
        continue;
}

static void *spend_processor_time(void *unused)
{
    while (milliseconds(CLOCK_THREAD_CPUTIME_ID) < 20)
        continue;
    return unused;
}

CASE(processor_time_is_each_threads_own)
{
    const int64_t before = milliseconds(CLOCK_THREAD_CPUTIME_ID);
    join(start_thread(spend_processor_time, NULL));
    CHECK(milliseconds(CLOCK_THREAD_CPUTIME_ID) - before < 15);
    CHECK(milliseconds(CLOCK_PROCESS_CPUTIME_ID) >= 20);
}

VIRTUAL_CASE(alarm_and_interval_timers)
{
    handle(SIGALRM, count, 0);
    CHECK(alarm(100) == 0 && alarm(30) == 100 && is_near(sleep(100), 70) && caught == 1);
    const time_t before = time(NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{10, 0}, {10, 0}}, NULL);
    while (caught < 4)
        pause();
    CHECK(is_near((double)(time(NULL) - before), 30));
}

CASE(profiling_timer_ends_a_spin)
{
    handle(SIGPROF, count, 0);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 0}, {0, 1000}}, NULL);
    while (!caught)
        continue;
}

static void post(union sigval semaphore)
{
    sem_post(semaphore.sival_ptr);
}

CASE(timer_starts_a_thread)
{
    static sem_t fired;
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD,
                             .sigev_notify_function = post,
                             .sigev_value.sival_ptr = &fired};
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    timer_settime(timer, 0, &(struct itimerspec){{0, 0}, {0, 1000000}}, NULL);
    CHECK(sem_wait(&fired) == 0 && timer_delete(timer) == 0);
}

CASE(a_pending_timer_signal_overruns)
{
    timer_t timer;
    const sigset_t set = block(SIGRTMIN);
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN};
    CHECK(timer_create(CLOCK_REALTIME, &event, &timer) == 0);
    timer_settime(timer, 0, &(struct itimerspec){{0, 2000000}, {0, 2000000}}, NULL);
    for (int i = 0; i < 5; i++)
        usleep(3000);
    CHECK(sigwaitinfo(&set, NULL) == SIGRTMIN && timer_getoverrun(timer) >= 5);
}

static void *await_expiry(void *fd)
{
    uint64_t expirations = 0;
    CHECK(read(*(int *)fd, &expirations, sizeof expirations) == sizeof expirations);
    return (void *)expirations;
}

VIRTUAL_CASE(timer_descriptor_counts)
{
    int fd = timerfd_create(CLOCK_MONOTONIC, 0);
    struct itimerspec setting = {{10, 0}, {10, 0}};
    CHECK(timerfd_settime(fd, 0, &setting, NULL) == 0 && sleep(35) == 0);
    CHECK(await_expiry(&fd) == (void *)3 && timerfd_gettime(fd, &setting) == 0);
    CHECK(is_near((double)setting.it_value.tv_sec, 5) && await_expiry(&fd) == (void *)1);
}

CASE(timer_descriptor_is_duplicated_and_inherited)
{
    const int first = timerfd_create(CLOCK_MONOTONIC, 0);
    int copy = dup(first);
    const struct itimerspec soon = {{0, 0}, {0, 2000000}};
    CHECK(close(first) == 0 && timerfd_settime(copy, 0, &soon, NULL) == 0 && await_expiry(&copy));
    CHECK(timerfd_settime(copy, 0, &soon, NULL) == 0);
    const pid_t child = start_child(await_expiry, &copy);
    CHECK(close(copy) == 0 && reap(child) == 0);
}

static void *mark_after_nap(void *unused)
{
    usleep(1000);
    caught = 1;
    return unused;
}

BROKEN_CASE(sleep_stands_in_for_join)
{
    start_thread(mark_after_nap, NULL);
    usleep(20000);
    CHECK(caught);
}

static void *signal_after_nap(void *unused)
{
    usleep(1000);
    kill(getppid(), SIGUSR1);
    return unused;
}

BROKEN_CASE(counts_on_being_first)
{
    handle(SIGUSR1, count, 0);
    start_child(signal_after_nap, NULL);
    if (!caught)
        pause();
}

BROKEN_CASE(ticks_hide_no_deadlock)
{
    static sem_t never;
    const int fd = timerfd_create(CLOCK_MONOTONIC, 0);
    timerfd_settime(fd, 0, &(struct itimerspec){{1, 0}, {1, 0}}, NULL);
    sem_wait(&never);
}
