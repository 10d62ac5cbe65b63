/* A join of 70,000 rows against 8, whose answer is known. Only the dispatcher may call these. */
#ifndef TASK_RING_WORKLOAD_H
#define TASK_RING_WORKLOAD_H

#include "radix_join.h"

enum { LEFT_ROWS = 70000, RIGHT_ROWS = 8 };

/* The left row that has the key of RIGHT_ROW. */
uint32_t workload_partner(uint32_t right_row);

/* Says what is wrong with RESULT, or returns NULL when it is right. */
const char *workload_fault(struct join_result result);

/*
 * Runs JOINS joins, each on new keys, in a pool of its own. At the first wrong result it prints
 * the fault and exits with status 1.
 */
void workload_run(enum variant variant, size_t worker_count, size_t joins);

#endif
