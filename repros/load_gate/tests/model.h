/*
 * Runs the real gate against a model of the clock and the process table. Each waiter is a fiber,
 * time passes only in sleeps and stalls, and waiters that are due together act in the order given.
 */
#ifndef LOAD_GATE_MODEL_H
#define LOAD_GATE_MODEL_H

#include "../gate.h"

#define SECONDS(count) ((int64_t)((count)*1000) * NANOSECONDS_PER_MILLISECOND)
#define MODEL_COMMAND_DURATION SECONDS(40)

enum { MODEL_MOST_WAITERS = 4 };

struct model_waiter {
    uint32_t pid;
    unsigned stall_seed; /* if not 0, it also stalls at random before any step */
    int64_t arrival;
    int64_t first_jitter;
    int64_t stall; /* between its first successful re-check and its mark */

    /* Filled in by the run. */
    int64_t command_started;
    unsigned marks;
};

/* Runs every waiter to its end, and returns whether two commands overlapped. */
bool model_overlaps(enum variant variant, struct model_waiter *waiters, size_t count);

#endif
