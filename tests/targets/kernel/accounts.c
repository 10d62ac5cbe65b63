/* What the kernel keeps count of for a process. */
#include "../cases.h"

#include <sys/mman.h>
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

/* Invalidating a locked page is refused. The usual limit is too small only for jostle's own memory.
 */
CASE(locks_all_its_memory)
{
    void *page = mmap(NULL, 4096, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    struct rusage usage;
    if (mlockall(MCL_CURRENT) != 0) {
        CHECK(!getenv("LD_PRELOAD") || errno == EPERM);
        return;
    }
    FAILS(msync(page, 4096, MS_INVALIDATE), EBUSY);
    CHECK(getrusage(RUSAGE_SELF, &usage) == 0 && usage.ru_maxrss < 200 * 1024);
}
