/* Shares the budget among the tests. Every test gets its first run before any gets a second turn.
 * After that the turn goes to the test that has had the least time, and time counts for more once a
 * test has stopped reaching new orderings. A run that takes too long is given up, and tried again
 * later with more patience. Any job's thread may call these. */
#ifndef JOSTLE_AGENDA_H
#define JOSTLE_AGENDA_H

#include "model.h"

/* The most jobs that search one test at a time: the bits of test->busy. */
enum { MOST_JOBS_A_TEST = 64 };

/* A batch of tests to screen, or a turn of one test's search. Times are in nanoseconds. */
struct task {
    GPtrArray *batch;
    struct test *test;
    unsigned slot;     /* which of its trial's jobs */
    uint64_t time;     /* how long to search */
    uint64_t patience; /* for one run */
    uint64_t start;
    bool is_retry; /* of a first run that was given up */

    /* What the job found. */
    bool gave_up; /* on a run */
    bool isolated;
    GError *error;
};

struct agenda;

struct agenda *agenda_new(struct suite *suite);
void agenda_free(struct agenda *agenda);

/* Waits for a task. False once there is no more to do, or no more time. */
bool agenda_take(struct agenda *agenda, struct task *task);

/* After a turn: true if no other job is at the test, which is then the caller's alone. */
bool agenda_leave(struct agenda *agenda, struct task *task);

/* Ends a task: a batch, or a turn for which agenda_leave was true. */
void agenda_complete(struct agenda *agenda, struct task *task);

struct agenda_progress {
    guint finished;
    guint reached; /* have had a run */
    guint failed;
    uint64_t runs;
};

void agenda_count_run(struct agenda *agenda);
struct agenda_progress agenda_progress(struct agenda *agenda);

#endif
