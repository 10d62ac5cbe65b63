/* What the kernel keeps count of for a process. */
#include "../cases.h"

#include <sys/resource.h>
#include <sys/times.h>

enum { BUSY_MILLISECONDS = 30 };

static void *compute(void *unused)
{
    while (milliseconds(CLOCK_PROCESS_CPUTIME_ID) < BUSY_MILLISECONDS)
        continue;
    return unused;
}

static long used_milliseconds(const struct rusage *usage)
{
    return (usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * 1000 +
           (usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) / 1000;
}

CASE(a_child_is_charged_once_it_is_reaped)
{
    const pid_t child = start_child(compute, NULL);
    struct rusage usage;
    CHECK(waitid(P_PID, child, &(siginfo_t){0}, WEXITED | WNOWAIT) == 0);
    CHECK(getrusage(RUSAGE_CHILDREN, &usage) == 0 && used_milliseconds(&usage) == 0);
    CHECK(wait4(child, NULL, 0, &usage) == child);
    CHECK(used_milliseconds(&usage) >= BUSY_MILLISECONDS - 1);
    CHECK(getrusage(RUSAGE_CHILDREN, &usage) == 0);
    CHECK(used_milliseconds(&usage) >= BUSY_MILLISECONDS - 1);
    struct tms ticks;
    times(&ticks);
    CHECK(ticks.tms_cutime + ticks.tms_cstime > 0);
}
