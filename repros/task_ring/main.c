/* Runs a few radix joins on the thread pool and checks each, or times the two variants. */
#include "../common/system.h"
#include "workload.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    DEFAULT_JOINS = 3,
    BENCHMARK_ROUNDS = 15,
    BENCHMARK_JOINS = 200,
    BENCHMARK_LIMIT_SECONDS = 120,
};

static const char usage[] = "usage: task-ring [--variant buggy|fixed] [--joins N] [--workers N]\n"
                            "       task-ring --benchmark [--workers N]";

struct settings {
    enum variant variant;
    size_t joins;
    size_t workers;
    bool benchmark;
};

static double joins_a_second(enum variant variant, size_t workers)
{
    const int64_t start = monotonic_nanoseconds();
    workload_run(variant, workers, BENCHMARK_JOINS);
    return (double)(BENCHMARK_JOINS * NANOSECONDS_PER_SECOND) /
           (double)(monotonic_nanoseconds() - start);
}

static int compare_doubles(const void *first, const void *second)
{
    const double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

/* The variants take turns, so that other load on the machine falls on both. */
static void run_benchmark(size_t workers)
{
    double ratios[BENCHMARK_ROUNDS];
    alarm(BENCHMARK_LIMIT_SECONDS); /* the buggy barrier can spin for ever */
    for (size_t round = 0; round < BENCHMARK_ROUNDS; round++) {
        const double buggy = joins_a_second(VARIANT_BUGGY, workers);
        ratios[round] = joins_a_second(VARIANT_FIXED, workers) / buggy;
    }
    qsort(ratios, BENCHMARK_ROUNDS, sizeof *ratios, compare_doubles);
    printf("fixed/buggy throughput: %.3f (median of %d rounds of %d joins, from %.3f to %.3f; "
           "workers: %zu)\n",
           ratios[BENCHMARK_ROUNDS / 2], BENCHMARK_ROUNDS, BENCHMARK_JOINS, ratios[0],
           ratios[BENCHMARK_ROUNDS - 1], workers);
}

static struct settings parse_settings(int argc, char **argv)
{
    static const struct option options[] = {
        {"variant", required_argument, NULL, 'v'}, {"joins", required_argument, NULL, 'j'},
        {"workers", required_argument, NULL, 'w'}, {"benchmark", no_argument, NULL, 'b'},
        {"help", no_argument, NULL, 'h'},          {0}};
    struct settings settings = {
        .variant = VARIANT_BUGGY, .joins = DEFAULT_JOINS, .workers = thread_pool_default_workers()};
    for (int option; (option = next_option(argc, argv, options, usage)) != -1;) {
        if (option == 'v')
            settings.variant = parse_variant(optarg);
        else if (option == 'j')
            settings.joins = parse_number("--joins", optarg, 1, 1000000000);
        else if (option == 'w')
            settings.workers = parse_number("--workers", optarg, 0, 1024);
        else
            settings.benchmark = true;
    }
    if (settings.variant == VARIANT_HALF_FIXED)
        usage_error("the ring has no half-fixed variant; choose buggy or fixed");
    return settings;
}

int main(int argc, char **argv)
{
    const struct settings settings = parse_settings(argc, argv);
    if (settings.benchmark) {
        run_benchmark(settings.workers);
    } else {
        workload_run(settings.variant, settings.workers, settings.joins);
        printf("every join returned its %d rows (joins: %zu, workers: %zu)\n", RIGHT_ROWS,
               settings.joins, settings.workers);
    }
    return EXIT_SUCCESS;
}
