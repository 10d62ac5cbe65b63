/* What the kernel keeps count of for a process. */
#include "../cases.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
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

static bool is_later(struct timespec a, struct timespec b)
{
    return a.tv_sec > b.tv_sec || (a.tv_sec == b.tv_sec && a.tv_nsec > b.tv_nsec);
}

VIRTUAL_CASE(a_mapping_moves_its_files_times)
{
    struct stat before, after;
    enter_tmpdir();
    const int file = open("mapped", O_RDWR | O_CREAT, 0600);
    CHECK(write(file, "a", 1) == 1 && fstat(file, &before) == 0);
    sleep(1);
    char *text = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    *text = 'b';
    CHECK(msync(text, 1, MS_SYNC) == 0 && fstat(file, &after) == 0);
    CHECK(is_later(after.st_atim, before.st_atim) && is_later(after.st_mtim, before.st_mtim));
}
