#include "benchmark.h"

#include "../common/system.h"
#include "workload.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { ROUNDS = 21, JOINS = 100, LIMIT_SECONDS = 3, BUGGY_ATTEMPTS = 10 };

/* Over this many joins the bug does strike, so each sample runs in a child with a time limit. */
static double time_joins(enum variant variant, size_t worker_count)
{
    const int attempts = variant == VARIANT_BUGGY ? BUGGY_ATTEMPTS : 1;
    for (int attempt = 0; attempt < attempts; attempt++) {
        const int64_t start = monotonic_nanoseconds();
        const pid_t child = start_child();
        if (child == 0) {
            alarm(LIMIT_SECONDS);
            workload_run(variant, worker_count, JOINS);
            _exit(EXIT_SUCCESS);
        }
        if (await_child(child) == EXIT_SUCCESS)
            return (double)(monotonic_nanoseconds() - start);
    }
    errx(EXIT_FAILURE, "the %s variant did not finish %d joins in %d s; try fewer --workers",
         variant == VARIANT_BUGGY ? "buggy" : "fixed", JOINS, LIMIT_SECONDS);
}

static int compare_doubles(const void *first, const void *second)
{
    const double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

/* The variants take turns, so that other load on the machine falls on both. */
void benchmark_run(size_t worker_count)
{
    double ratios[ROUNDS];
    for (size_t round = 0; round < ROUNDS; round++) {
        const double buggy_time = time_joins(VARIANT_BUGGY, worker_count);
        ratios[round] = buggy_time / time_joins(VARIANT_FIXED, worker_count);
    }
    qsort(ratios, ROUNDS, sizeof *ratios, compare_doubles);
    printf("fixed/buggy throughput: %.3f (median of %d rounds of %d joins, from %.3f to %.3f; "
           "workers: %zu)\n",
           ratios[ROUNDS / 2], ROUNDS, JOINS, ratios[0], ratios[ROUNDS - 1], worker_count);
}
