/* What jostle costs on programs that pass. */
#include "bench.h"

#include <stdio.h>

enum { REPEATS = 3 };

/* The median of each figure over a few passing searches. */
static struct measurement typical_pass(const char *arguments, bool cold)
{
    double seconds[REPEATS], megabytes[REPEATS], runs[REPEATS];
    for (int i = 0; i < REPEATS; i++) {
        if (cold)
            empty_cache();
        const struct measurement search = measure_pass("%s", arguments);
        seconds[i] = search.seconds;
        megabytes[i] = search.megabytes;
        runs[i] = search.runs;
    }
    return (struct measurement){.seconds = median(seconds, REPEATS),
                                .megabytes = median(megabytes, REPEATS),
                                .runs = median(runs, REPEATS)};
}

static double rate(const char *arguments)
{
    const struct measurement search = typical_pass(arguments, false);
    return search.runs / search.seconds;
}

void bench_throughput(void)
{
    const double plain = 1 / plain_seconds(SMALL_PROGRAM);
    const double jostled = rate("--time 1s -- " SMALL_PROGRAM);
    show("rerun plainly", plain, "runs/s");
    show("under jostle", jostled, "runs/s");
    show_at_least("ratio", jostled / plain, "times", 4);
}

void bench_sleep(void)
{
    const struct measurement search = typical_pass("--runs 1 -- " WORKLOAD " sleep 2 10", false);
    show_at_most("real time of the whole command", search.seconds * 1e3, "ms", 100);
}

/* Nanoseconds that each of `units` further units of work adds to a run, which cancels start-up. */
static double added_cost(const char *small, const char *large, double units, bool jostled)
{
    if (!jostled)
        return (plain_seconds(large) - plain_seconds(small)) / units * 1e9;
    g_autofree char *few = g_strconcat("--runs 2 -- ", small, NULL);
    g_autofree char *many = g_strconcat("--runs 2 -- ", large, NULL);
    const double base = typical_pass(few, false).seconds;
    return (typical_pass(many, false).seconds - base) / 2 / units * 1e9;
}

void bench_point(void)
{
    /* A lock and an unlock have a point before and after each. What the runs spend on further
     * points, such as the one at the store between them, counts against these four. */
    const char *few = WORKLOAD " lock 2 1", *many = WORKLOAD " lock 2 250001";
    const double point = added_cost(few, many, 2e6, true) - added_cost(few, many, 2e6, false);
    show_at_most("with no switch", point, "ns", 50);

    few = WORKLOAD " hand-over 2 1";
    many = WORKLOAD " hand-over 2 20001";
    const double bare = added_cost(few, many, 4e4, false);
    const double jostled = added_cost(few, many, 4e4, true);
    show("a bare futex hand-over", bare, "ns");
    show("the same hand-over under jostle", jostled, "ns");
    show_at_most("ratio", jostled / bare, "times", 1.5);
}

void bench_jobs(void)
{
    if (use_cores(2)) {
        const double one = rate("--time 1s -- " SMALL_PROGRAM);
        const double two = rate("--time 1s --jobs 2 -- " SMALL_PROGRAM);
        show("--jobs 1, two cores", one, "runs/s");
        show("--jobs 2, two cores", two, "runs/s");
        show_at_least("ratio", two / one, "times", 1.8);
    } else {
        puts("  skipped: it needs two cores");
    }
    use_cores(1);
}

static void show_growth(const char *label, const char *small, const char *large)
{
    const struct measurement before = typical_pass(small, false);
    const struct measurement after = typical_pass(large, false);
    g_autofree char *time = g_strconcat(label, ", time", NULL);
    g_autofree char *memory = g_strconcat(label, ", memory", NULL);
    show_at_most(time, after.seconds / before.seconds, "times", 12);
    show_at_most(memory, after.megabytes / before.megabytes, "times", 12);
}

void bench_scale(void)
{
    show_growth("100 to 1,000 threads", "--runs 10 -- " WORKLOAD " lock 100 3",
                "--runs 10 -- " WORKLOAD " lock 1000 3");
    show_growth("10,000 to 100,000 locks", "--runs 10 -- " WORKLOAD " lock 2 5000",
                "--runs 10 -- " WORKLOAD " lock 2 50000");
}

#define BLOCKED "--runs 4 -- build/bench/blocked %s %d"

void bench_blocked(void)
{
    static const struct {
        const char *label;
        const char *kind;
    } waits[] = {{"reading one pipe", "pipe"},
                 {"each reading its own socket", "read"},
                 {"each polling its own socket", "poll"}};
    for (size_t i = 0; i < G_N_ELEMENTS(waits); i++) {
        measure_pass(BLOCKED, waits[i].kind, 2); /* fills the cache */
        const double few = measure_pass(BLOCKED, waits[i].kind, 100).cpu_seconds;
        const double many = measure_pass(BLOCKED, waits[i].kind, 1000).cpu_seconds;
        show_at_most(waits[i].label, many / few, "times", 12);
    }
}

static double megabytes_after(int runs)
{
    const struct measurement search = measure_pass("--time 0 --runs %d -- " SMALL_PROGRAM, runs);
    g_autofree char *label = g_strdup_printf("after %.0f runs", search.runs);
    show(label, search.megabytes, "MB");
    return search.megabytes;
}

void bench_memory(void)
{
    const double early = megabytes_after(10000);
    const double late = megabytes_after(setting("BENCH_MEMORY_RUNS", 100000));
    show_at_most("ratio", late / early, "times", 1.2);
}

void bench_readiness(void)
{
    const char *arguments = "--runs 1 -- build/bench/large";
    const double cold = typical_pass(arguments, true).seconds;
    const double warm = typical_pass(arguments, false).seconds;
    show("with an empty cache", cold * 1e3, "ms");
    show_at_most("", cold / unit_seconds(), "units", 2000);
    show("after that", warm * 1e3, "ms");
    show_at_most("", warm / unit_seconds(), "units", 50);
}

void bench_compute(void)
{
    /* With one seed, the longer search repeats the shorter one and then goes on. */
    const char *program = WORKLOAD " compute 2 50";
    empty_cache();
    const double learning = measure_pass("--runs 20 -- %s", program).seconds;
    empty_cache();
    const double settled = (measure_pass("--runs 60 -- %s", program).seconds - learning) / 40;
    const double plain = plain_seconds(program);
    show("a plain run", plain * 1e3, "ms");
    show("runs 1 to 20, against that", learning / 20 / plain, "times");
    show_at_most("runs 21 to 60", settled / plain, "times", 2);
}

void bench_fix_cost(void)
{
    static const char label[] = "fixed/buggy throughput:";
    use_cores(INT_MAX);
    const char *line = strstr(measure("build/repros/task-ring --benchmark").out, label);
    show("throughput, fixed against buggy, all cores",
         line ? g_ascii_strtod(line + strlen(label), NULL) : NAN, "times");
    use_cores(1);
}
