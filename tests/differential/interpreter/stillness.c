/* The kernel says whether each actor sleeps, so a busy machine makes this slower but not wrong.
 * Under jostle a sleep is enough, as its clock moves that far only when every thread waits. */
#include "interpreter.h"

#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    /* Far more than jostle charges for the work of a step. */
    VIRTUAL_MICROSECONDS = 10000,
    /* An actor that was told to give way may not run until the director really sleeps. */
    YIELDS_BEFORE_SLEEPING = 8,
    NAP_MICROSECONDS = 50,
    MOST_LOOKS = 400000 /* at least 20 seconds */
};

static int status_files[MAX_ACTORS];

void stillness_watch_actors(void)
{
    for (size_t i = 0; i < stage->program->actor_count && !under_jostle; i++) {
        char path[64];
        snprintf(path, sizeof path, "/proc/%d/task/%d/stat", stage->actors[i].pid,
                 stage->actors[i].tid);
        status_files[i] = (int)require(open(path, O_RDONLY), "read /proc");
    }
}

void stillness_forget_actors(void)
{
    for (size_t i = 0; i < stage->program->actor_count && !under_jostle; i++)
        close(status_files[i]);
}

static bool is_still(size_t actor)
{
    char text[64] = "";
    if (pread(status_files[actor], text, sizeof text - 1, 0) <= 0)
        return true; /* it has gone */
    return strchr("STZ", strrchr(text, ')')[2]);
}

static long own_switches(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

/* One actor could wake another between two looks, but only by taking the director's processor. */
static bool all_are_still(void)
{
    const long switches = own_switches();
    for (size_t i = 0; i < stage->program->actor_count; i++)
        if (!is_still(i))
            return false;
    return own_switches() == switches;
}

void stillness_await(void)
{
    if (under_jostle) {
        usleep(VIRTUAL_MICROSECONDS);
        return;
    }
    for (unsigned looks = 0; !all_are_still(); looks++) {
        if (looks == MOST_LOOKS) {
            actors_kill();
            errx(2, "an actor neither sleeps nor ends, so this program cannot be judged");
        }
        if (looks < YIELDS_BEFORE_SLEEPING)
            sched_yield();
        else
            usleep(NAP_MICROSECONDS);
    }
}
