/*
 * A gate that lets one heavy command run at a time. Its waiters share no file: each sees the
 * others through the process table alone, where a waiter with a child counts as running.
 *
 * Times are in nanoseconds, and moments are measured from boot. A waiter has one thread.
 */
#ifndef LOAD_GATE_GATE_H
#define LOAD_GATE_GATE_H

#include "../common/options.h"
#include "../common/system.h"

#define GATE_POLL (15 * NANOSECONDS_PER_SECOND)
#define GATE_PAUSE (2 * NANOSECONDS_PER_SECOND)
#define GATE_TOLERANCE (2 * NANOSECONDS_PER_SECOND)
#define GATE_LEAST_JITTER (15 * NANOSECONDS_PER_SECOND)
#define GATE_MOST_JITTER (60 * NANOSECONDS_PER_SECOND)

enum { GATE_MOST_STAND_BACKS = 3 };

struct waiter {
    uint32_t pid; /* used only to order waiters */
    int64_t started;
    bool marked;    /* it has a child: its mark or its command */
    int64_t opened; /* when its oldest child started */
};

struct view {
    struct waiter self;
    struct waiter *rivals; /* the caller frees these */
    size_t rival_count;
};

/* What one waiter can see and do. */
struct gate_world {
    int64_t (*now)(struct gate_world *);
    void (*sleep)(struct gate_world *, int64_t duration);
    int64_t (*draw_jitter)(struct gate_world *);
    /* Shows as marked every rival that has a child throughout the call. */
    struct view (*look)(struct gate_world *);
    void (*start_mark)(struct gate_world *);
    void (*stop_mark)(struct gate_world *);
    void (*start_command)(struct gate_world *);
    int (*await_command)(struct gate_world *);
};

/* Waits for its turn, runs the world's command, and returns the command's exit status. */
int gate_run(struct gate_world *world, enum variant variant);

#endif
