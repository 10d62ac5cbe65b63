/* What a run of a real, correct program costs once jostle has met the program. */
#include "bench.h"

#include <stdio.h>

enum { FIRST_RUNS = 2, FURTHER_RUNS = 6 };

#define SCRIPTS "source/tests/targets/programs/"

static const struct program {
    const char *name; /* starts with the executable that it needs */
    const char *command;
    const char *preparation; /* or NULL */
} programs[] = {
    {"python3, a thread pool",
     "python3 -c 'import concurrent.futures as f; "
     "assert sum(f.ThreadPoolExecutor(4).map(abs, range(2000))) == 1999000'",
     NULL},
    {"ruby, a queue",
     "ruby -e 'q = SizedQueue.new(8); t = Thread.new { 2000.times.sum { q.pop } }; "
     "2000.times { |i| q << i }; exit t.value == 1999000'",
     NULL},
    {"node, its thread pool",
     "node -e 'for (let i = 0; i < 50; i++) zlib.gzip(Buffer.alloc(9999), assert.ifError)'", NULL},
    {"sh, a pipeline", "sh -c 'test $(seq 50000 | sort -r | uniq | wc -l) = 50000'", NULL},
    {"make -j4", "make -s -j4 -f /dev/null --eval 'a b c d e f g h: ; @true' a b c d e f g h",
     NULL},
    {"python3, asyncio", "python3 " SCRIPTS "event_loop.py", NULL},
    {"python3, multiprocessing", "python3 " SCRIPTS "workers.py", NULL},
    {"python3, subprocess", "python3 " SCRIPTS "children.py", NULL},
    {"java, an executor", "java -XX:-UsePerfData -cp . Pool", "javac -d . " SCRIPTS "Pool.java"},
    {"cc, OpenMP", "build/tests/targets/programs_openmp", NULL},
    {"c++, futures and atomic waits", "build/tests/targets/programs_cxx", NULL},
    {"rustc, channels", "./channels", "rustc -O " SCRIPTS "channels.rs"},
    {"git gc", SCRIPTS "git_gc.sh", NULL},
    {"redis-server, two clients", SCRIPTS "redis.sh 16399", NULL},
};

static double slowdown(const char *command)
{
    /* The first search fills the cache. With one seed, the last repeats the second and goes on. */
    measure_pass("--runs %d -- %s", FIRST_RUNS, command);
    const struct measurement few = measure_pass("--runs %d -- %s", FIRST_RUNS, command);
    const struct measurement many =
        measure_pass("--runs %d -- %s", FIRST_RUNS + FURTHER_RUNS, command);
    return (many.seconds - few.seconds) / (many.runs - few.runs) / plain_seconds(command);
}

void bench_programs(void)
{
    double logarithms = 0;
    int count = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(programs); i++) {
        const char *name = programs[i].name;
        g_autofree char *executable = g_strndup(name, strcspn(name, ", "));
        g_autofree char *path = g_find_program_in_path(executable);
        if (!path) {
            printf("  skipped: %s is not installed\n", executable);
            continue;
        }
        if (programs[i].preparation)
            measure("%s", programs[i].preparation);
        const double ratio = slowdown(programs[i].command);
        show(name, ratio, "times");
        logarithms += log(ratio);
        count++;
    }
    show_at_most("geometric mean", exp(logarithms / count), "times", 2);
}
