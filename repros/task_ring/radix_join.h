/* An inner join on integer keys that runs on a thread pool. Only the dispatcher may call it. */
#ifndef TASK_RING_RADIX_JOIN_H
#define TASK_RING_RADIX_JOIN_H

#include "thread_pool.h"

struct column {
    const uint32_t *keys;
    size_t rows;
};

struct match {
    uint32_t left_row, right_row;
};

struct join_result {
    const struct match *matches; /* in no particular order; valid until the next join */
    size_t rows;
};

/* Holds the buffers for joins of columns up to the given lengths, and reuses them. */
struct radix_join;

struct radix_join *radix_join_create(size_t left_rows, size_t right_rows);
void radix_join_destroy(struct radix_join *join);

/* The keys of RIGHT must be distinct. */
struct join_result radix_join_run(struct radix_join *join, struct thread_pool *pool,
                                  struct column left, struct column right);

#endif
