/* Usage, from the top of the tree: build/bench/bench [PART...]
 *
 * Settings come from the environment, or from make's command line:
 *   BENCH_SEEDS        searches for each bug (10)
 *   BENCH_SECONDS      the budget of each of them (10)
 *   BENCH_MEMORY_RUNS  the length of the long search in `memory` (100000)
 *   BENCH_SETTLED_RUNS how many runs `snapshots` (200) and `servers` (60) time
 *   BENCH_PROGRAM      the one executable that those two measure
 *   BENCH_FOLDER       the absolute path of a folder of bugs, for `outside` and `shrinking`
 *   BENCH_BASELINE     the absolute path of another jostle, to take turns with on each bug
 *   BENCH_PEERS        other tools to take turns with, as NAME=COMMAND;NAME=COMMAND
 *
 * A bug is an executable, or a file NAME.run that holds OPTIONS -- COMMAND. In a peer's command,
 * {program}, {name}, {seed} and {seconds}, the budget that it must keep, are filled in. Its status
 * is 1 if it found the bug, and it may print {"runs": N, "seconds": S}.
 *
 * A missed target is shown and is no error. The status is 1 if something could not be measured. */
#include "bench.h"

#include <stdio.h>

static const struct part {
    const char *name;
    const char *title;
    void (*run)(void);
} parts[] = {
    {"throughput", "a three-thread program, against rerunning it", bench_throughput},
    {"sleep", "a target that sleeps for ten seconds", bench_sleep},
    {"point", "the cost of a preemption point", bench_point},
    {"jobs", "two jobs against one", bench_jobs},
    {"scale", "ten times the threads, or the steps", bench_scale},
    {"blocked", "the processor time with 1,000 blocked processes, against 100", bench_blocked},
    {"memory", "a long search against a short one", bench_memory},
    {"readiness", "the first run of an 8 MB executable", bench_readiness},
    {"compute", "a compute-heavy program", bench_compute},
    {"interpreters", "Ruby and Python that only compute, against their plain runs",
     bench_interpreters},
    {"programs", "a run of a real program, against its plain run", bench_programs},
    {"snapshots", "runs a second after a long start-up, against rerunning", bench_snapshots},
    {"servers", "the processor time of a settled run, against a plain one", bench_servers},
    {"suite", "a suite of tests with one thread each", bench_suite},
    {"go", "a small Go test, against rerunning it", bench_go},
    {"fix-cost", "what the task ring's fix costs", bench_fix_cost},
    {"systems", "finding the three systems' bugs", bench_systems},
    {"catalog", "finding the catalog's bugs", bench_catalog},
    {"store-buffer", "what that injector costs the catalog's bugs", bench_store_buffer},
    {"runtimes", "finding bugs in Ruby programs", bench_runtimes},
    {"outside", "finding the bugs in BENCH_FOLDER", bench_outside},
    {"shrinking", "the interventions left of those bugs, for each seed", bench_shrinking},
};

static bool is_part(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (strcmp(parts[i].name, name) == 0)
            return true;
    fprintf(stderr, "bench: no part is named '%s'; choose from:\n", name);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        fprintf(stderr, "  %-12s %s\n", parts[i].name, parts[i].title);
    return false;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (!is_part(argv[i]))
            return 2;
    setvbuf(stdout, NULL, _IOLBF, 0);
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *build = g_canonicalize_filename("../..", self);
    enter_scratch_folder(build);
    use_cores(1);
    printf("All on one core unless said. A unit is a plain run of a small program: %.3f ms.\n",
           unit_seconds() * 1e3);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (argc > 1 && !g_strv_contains((const char *const *)argv + 1, parts[i].name))
            continue;
        printf("\n%s: %s\n", parts[i].name, parts[i].title);
        parts[i].run();
    }
    remove_scratch_folder();
    return any_figure_missing();
}
