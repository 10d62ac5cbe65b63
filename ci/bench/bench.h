/* What the benchmark's parts share. The benchmark has one thread, and frees little.
 *
 * A command is a line of words, split as a shell would, with no shell involved. It runs in a
 * scratch folder, where "build" and "source" link to the two trees, with the built jostle first on
 * PATH. A figure that could not be measured is NAN, and so is all that is worked out from it. */
#ifndef JOSTLE_BENCH_H
#define JOSTLE_BENCH_H

#include <glib.h>
#include <math.h>
#include <stdbool.h>

struct measurement {
    int status;
    double seconds;   /* from outside: starting the command until it has ended */
    double megabytes; /* the most that any one of its processes had resident */
    const char *out;  /* holds until the next measurement */
    /* From jostle's result object; NAN without one, or if the verdict was an error. */
    double runs;
    double reported_seconds;
    double cpu_seconds; /* of the command and all for which it has waited */
};

/* Makes the scratch folder the working directory. `build` must be absolute. */
void enter_scratch_folder(const char *build);
void remove_scratch_folder(void);
void empty_cache(void);

/* Restricts later commands to the first `count` usable cores. False if there are fewer. */
bool use_cores(int count);

G_GNUC_PRINTF(1, 2) struct measurement measure(const char *format, ...);

/* `jostle run` with one job and seed 1 on a correct program. All is NAN if it failed. */
G_GNUC_PRINTF(1, 2) struct measurement measure_pass(const char *format, ...);

/* The median seconds of a command that succeeds, run over and over for a moment. */
double plain_seconds(const char *command);

/* The median seconds of a plain run of a small three-thread program. */
double unit_seconds(void);
#define WORKLOAD "build/bench/workload"
#define SMALL_PROGRAM WORKLOAD " lock 2 3"

/* Sorts `values`. NAN if any is. */
double median(double *values, size_t count);

/* The whole number in an environment variable, or `usual`. */
int setting(const char *name, int usual);

void show(const char *label, double value, const char *unit);
void show_at_most(const char *label, double value, const char *unit, double target);
void show_at_least(const char *label, double value, const char *unit, double target);

/* Whether any figure shown so far was NAN. */
bool any_figure_missing(void);

/* costs.c */
void bench_throughput(void);
void bench_sleep(void);
void bench_point(void);
void bench_jobs(void);
void bench_scale(void);
void bench_blocked(void);
void bench_memory(void);
void bench_readiness(void);
void bench_compute(void);
void bench_fix_cost(void);

/* failures.c */
void bench_systems(void);
void bench_catalog(void);
void bench_store_buffer(void);
void bench_runtimes(void);
void bench_outside(void);
void bench_shrinking(void);

/* interpreters.c */
void bench_interpreters(void);

/* suite.c */
void bench_suite(void);

/* snapshots.c */
void bench_snapshots(void);
void bench_servers(void);

/* go.c */
void bench_go(void);

/* programs.c */
void bench_programs(void);

#endif
