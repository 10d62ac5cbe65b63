/* What a keeper checks while a run lasts: that the thread with the turn is getting on, that the run
 * is within its time limit, and that its output does not fill memory. */
#ifndef JOSTLE_WATCHDOG_H
#define JOSTLE_WATCHDOG_H

#include "launch.h"

enum { WATCHDOG_TICK_MICROSECONDS = 2000 };

/* Zeroed, but for `start`, for each run. */
struct watchdog {
    pid_t first;           /* the process that the keeper started */
    uint64_t spared_until; /* the age up to which it counts as starved of the processor */
    uint64_t start;        /* by self_elapsed */
    uint64_t last_tick;
    uint64_t age;     /* without the time that patching took */
    uint64_t own_age; /* and without jostle's slowdown */
    uint64_t effort;
    uint64_t effort_age; /* at which that last grew */
    uint32_t real_waits;
    bool timed_out;
    uint64_t progress;
    uint64_t since; /* when it last changed */
    uint32_t turn;
    uint32_t asleep;    /* ticks for which the thread with the turn has been seen blocked */
    uint64_t first_cpu; /* its processor time when it was first seen making no progress, plus 1 */
    uint32_t ending_ticks;
};

/* True when the run must be ended by force. */
bool watchdog_tick(struct watchdog *watchdog, const struct launch *launch);

static inline bool watchdog_stood_still(const struct watchdog *watchdog)
{
    return watchdog->effort_age < watchdog->age - watchdog->age / 4;
}

#endif
