/* A run that is late only because the machine is crowded does not time out. */
#include "runner/watchdog.h"
#include "base/self.h"
#include "support/support.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static const uint64_t HOUR = UINT64_C(3600) * 1000 * 1000 * 1000;

/* For a plain run of `first` that has lasted `age`. */
static bool times_out(pid_t first, uint64_t age, uint64_t timeout)
{
    struct shared *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    cr_assert_neq(shared, MAP_FAILED);
    shared->control.magic = SHARED_MAGIC;
    shared->plan.uncontrolled = true;
    const struct launch launch = {.target = &(struct target){.timeout = timeout},
                                  .shared = shared,
                                  .output = memfd_create("output", 0),
                                  .overflow = -1};
    struct watchdog watchdog = {
        .first = first, .start = self_elapsed(), .age = age, .own_age = age};
    watchdog_tick(&watchdog, &launch);
    close(launch.output);
    munmap(shared, sizeof *shared);
    return watchdog.timed_out;
}

Test(watchdog, a_run_that_lacks_the_processor_gets_ten_times_as_long)
{
    cr_assert_not(times_out(getpid(), 9 * HOUR, HOUR));
    cr_assert(times_out(getpid(), 11 * HOUR, HOUR));
}

Test(watchdog, a_run_that_has_had_the_processor_gets_no_more)
{
    const uint64_t timeout = 100 * 1000 * 1000;
    while (clock() < CLOCKS_PER_SEC / 20) {
    }
    cr_assert(times_out(getpid(), 2 * timeout, timeout));
}

Test(watchdog, a_run_that_is_not_ready_gets_no_more)
{
    const pid_t child = fork();
    if (child == 0)
        _exit(raise(SIGSTOP));
    cr_assert_eq(waitpid(child, NULL, WUNTRACED), child);
    const bool timed_out = times_out(child, 2 * HOUR, HOUR);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    cr_assert(timed_out);
}
