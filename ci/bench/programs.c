/* What a run of a real, correct program costs once jostle has met the program. */
#include "bench.h"

#include <stdio.h>

enum { FIRST_RUNS = 2, FURTHER_RUNS = 6 };

static const struct program {
    const char *name; /* starts with the executable that it needs */
    const char *command;
} programs[] = {
    {"python3, a thread pool",
     "python3 -c 'import concurrent.futures as f; "
     "assert sum(f.ThreadPoolExecutor(4).map(abs, range(2000))) == 1999000'"},
    {"ruby, a queue",
     "ruby -e 'q = SizedQueue.new(8); t = Thread.new { 2000.times.sum { q.pop } }; "
     "2000.times { |i| q << i }; exit t.value == 1999000'"},
    {"node, its thread pool",
     "node -e 'for (let i = 0; i < 50; i++) zlib.gzip(Buffer.alloc(9999), assert.ifError)'"},
    {"sh, a pipeline", "sh -c 'test $(seq 50000 | sort -r | uniq | wc -l) = 50000'"},
    {"make -j4", "make -s -j4 -f /dev/null --eval 'a b c d e f g h: ; @true' a b c d e f g h"},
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
        const double ratio = slowdown(programs[i].command);
        show(name, ratio, "times");
        logarithms += log(ratio);
        count++;
    }
    show_at_most("geometric mean", exp(logarithms / count), "times", 2);
}
