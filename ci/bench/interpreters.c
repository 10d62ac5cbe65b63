/* What jostle costs on scripts that only compute. */
#include "bench.h"

/* With threads, the first runs follow every line, and then one in each period does. */
enum { SETTLING_RUNS = 12, PERIOD = 100 };

static void show_cost(const char *label, const char *interpreter, const char *script, int threads)
{
    g_autofree char *program =
        g_strdup_printf("%s source/ci/bench/scripts/%s %d", interpreter, script, threads);
    const struct measurement early =
        measure_pass("--time 0 --runs %d -- %s", SETTLING_RUNS, program);
    const struct measurement late =
        measure_pass("--time 0 --runs %d -- %s", SETTLING_RUNS + PERIOD, program);
    show_at_most(label, (late.seconds - early.seconds) / PERIOD / plain_seconds(program), "times",
                 2);
}

void bench_interpreters(void)
{
    show_cost("Ruby, in its main thread", "ruby", "compute.rb", 0);
    show_cost("Ruby, in two threads", "ruby", "compute.rb", 2);
    show_cost("Python, in its main thread", "/usr/bin/python3", "compute.py", 0);
    show_cost("Python, in two threads", "/usr/bin/python3", "compute.py", 2);
}
