/* Usage: interpreter kernel|jostle FOLDER
 * Runs the programs in FOLDER/programs, and writes a trace for each to FOLDER/traces.N. */
#include "differential/steps/signals.h"
#include "interpreter.h"

#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

bool under_jostle;
int traces_file, objects_file;

long require(long result, const char *action)
{
    if (result < 0)
        err(2, "cannot %s", action);
    return result;
}

static int open_in(const char *folder, const char *name, int flags)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return open(path, flags, 0600);
}

/* jostle may start a run again, and makes further ones to explain a failure. Each has its own file.
 */
static int open_traces(const char *folder)
{
    for (unsigned run = 0;; run++) {
        char name[32];
        snprintf(name, sizeof name, "traces.%u", run);
        const int fd = open_in(folder, name, O_WRONLY | O_CREAT | O_EXCL);
        if (fd >= 0 || errno != EEXIST)
            return (int)require(fd, "write traces");
    }
}

/* On one processor the director can tell that no actor ran while it looked, and timers fire in the
 * order of their deadlines. */
static void keep_to_one_processor(void)
{
    cpu_set_t one = {0};
    CPU_SET((size_t)sched_getcpu(), &one);
    require(sched_setaffinity(0, sizeof one, &one), "keep to one processor");
    prctl(PR_SET_TIMERSLACK, 1);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "this program is for the differential tester to run");
    under_jostle = strcmp(argv[1], "jostle") == 0;
    if (under_jostle && !dlsym(RTLD_DEFAULT, "jostle_choose"))
        errx(2, "jostle is not in control");
    const int programs = (int)require(open_in(argv[2], "programs", O_RDONLY), "read programs");
    traces_file = open_traces(argv[2]);
    objects_file =
        (int)require(open_in(argv[2], "objects", O_WRONLY | O_CREAT | O_APPEND), "list objects");
    if (!under_jostle)
        keep_to_one_processor();
    require(prctl(PR_SET_CHILD_SUBREAPER, 1), "adopt orphans");
    signals_set_up();

    /* jostle allows for the outside opening a FIFO that is anywhere else. */
    const char *folder = under_jostle ? getenv("TMPDIR") : argv[2];
    static struct program program;
    static struct trace trace;
    unsigned hanging = 0;
    for (off_t at = 0; read(programs, &program, sizeof program) == sizeof program;
         at += (off_t)sizeof trace) {
        char name[PATH_MAX];
        snprintf(name, sizeof name, "%s/%u", folder, hanging);
        stage_create(&program, name);
        actors_start();
        direct(&trace);
        if (program.hangs && under_jostle) {
            stage->last_row = at + (off_t)(program.step_count * sizeof(struct row));
            hanging++;
        } else {
            actors_kill();
            stage_destroy();
        }
        require(pwrite(traces_file, &trace, sizeof trace, at), "write a trace");
    }
    if (hanging)
        pause();
    return 0;
}
