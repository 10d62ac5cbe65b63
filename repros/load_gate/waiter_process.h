/* Makes the calling process, which has one thread and no children, a waiter at a real gate. */
#ifndef LOAD_GATE_WAITER_PROCESS_H
#define LOAD_GATE_WAITER_PROCESS_H

#include "gate.h"

struct waiter_settings {
    enum variant variant;
    int64_t speed; /* every duration is divided by this */

    /* Waiters find each other by this process name, of at most 15 bytes. */
    const char *name;
    /* Rivals are children of this process; 0 means anywhere on the machine. */
    pid_t parent;

    /* Orders pids as if their counter had wrapped after this one; 0 for their real order. */
    pid_t last_pid_before_wrap;
    /* Aims the first jitter at this moment of the monotonic clock; 0 for a random one. */
    int64_t first_recheck;
    unsigned seed;

    /* Runs in a child, whose exit status is its result. */
    int (*command)(void *argument);
    void *argument;
};

/* Waits at the gate, runs the command, and returns its exit status as a shell would. */
int waiter_process_run(const struct waiter_settings *settings);

/* Sleeps for the whole of DURATION, whatever signals arrive. */
void sleep_nanoseconds(int64_t duration);

#endif
