/* One turn of one test's search, in a job's thread. */
#ifndef JOSTLE_SUITE_TURN_H
#define JOSTLE_SUITE_TURN_H

#include "agenda.h"
#include "workbench.h"

/* Replays the test's regression schedules if it is its first turn, and searches for the task's
 * time. Other jobs may be searching the same test. */
void turn_search(struct workbench *bench, struct agenda *agenda, struct task *task);

/* Brings the test's verdict up to date, and diagnoses its new failures. Only for a job that has the
 * test to itself. */
void turn_judge(struct workbench *bench, struct test *test);

#endif
