/* Runs a few radix joins on the thread pool and checks each, or times the two variants. */
#include "benchmark.h"
#include "workload.h"

#include <stdio.h>
#include <stdlib.h>

enum { DEFAULT_JOINS = 3 };

static const char usage[] = "usage: task-ring [--variant buggy|fixed] [--joins N] [--workers N]\n"
                            "       task-ring --benchmark [--workers N]";

struct settings {
    enum variant variant;
    size_t joins;
    size_t workers;
    bool benchmark;
};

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
        benchmark_run(settings.workers);
    } else {
        workload_run(settings.variant, settings.workers, settings.joins);
        printf("every join returned its %d rows (joins: %zu, workers: %zu)\n", RIGHT_ROWS,
               settings.joins, settings.workers);
    }
    return EXIT_SUCCESS;
}
