/* What the fix costs. Call this while the process has one thread. */
#ifndef TASK_RING_BENCHMARK_H
#define TASK_RING_BENCHMARK_H

#include <stddef.h>

/* Prints the join throughput of the fixed variant as a ratio to that of the buggy one. */
void benchmark_run(size_t worker_count);

#endif
