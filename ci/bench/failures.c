/* How soon jostle finds known bugs. Each row has medians over seeds, each search from an empty
 * cache. A search that finds nothing counts as endless. */
#include "bench.h"

#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define UPLOADS "source/repros/ruby/uploads.rb"

enum { PLAIN_ATTEMPTS = 200 };

/* Sums over a table's rows. */
struct tally {
    int rows;
    int always_found;
    double log_runs;
    double log_seconds;
};

static void print_heading(void)
{
    printf("  %-32s %7s %8s %9s %8s  %s\n", "", "found", "runs", "ms", "units", "rerun plainly");
}

/* Reruns the command for a moment, and says how that went. The caller frees the words. */
static char *rerun_plainly(const char *command)
{
    double spent = 0;
    int passed = 0;
    while (passed < PLAIN_ATTEMPTS && spent < 0.3) {
        const struct measurement run = measure("timeout -s KILL 1 %s", command);
        if (run.status == 128 + SIGKILL && passed == 0)
            return g_strdup("takes over a second");
        if (run.status != 0)
            return g_strdup_printf("failed in run %d", passed + 1);
        spent += run.seconds;
        passed++;
    }
    return g_strdup_printf("passed %d runs", passed);
}

/* Fills in `runs` and `seconds`, and returns how many seeds found the bug. Once more than half have
 * missed, the median is known, and the rest are counted as misses. */
static int search_seeds(const char *options, const char *command, int seeds, double *runs,
                        double *seconds)
{
    int found = 0;
    for (int i = 0; i < seeds; i++) {
        runs[i] = seconds[i] = INFINITY;
        if (i - found > seeds / 2)
            continue;
        empty_cache();
        const struct measurement search =
            measure("jostle run --json --no-shrink --jobs 1 --seed %d --time %ds %s -- %s", i + 1,
                    setting("BENCH_SECONDS", 10), options, command);
        if (search.status != 0) {
            runs[i] = search.runs;
            seconds[i] = search.reported_seconds;
        }
        found += search.status == 1;
    }
    return found;
}

/* Returns the median seconds. */
static double search_row(struct tally *tally, const char *name, const char *options,
                         const char *command)
{
    const int seeds = setting("BENCH_SEEDS", 10);
    g_autofree double *all_runs = g_new(double, (size_t)seeds);
    g_autofree double *all_seconds = g_new(double, (size_t)seeds);
    const int found = search_seeds(options, command, seeds, all_runs, all_seconds);
    const double runs = median(all_runs, (size_t)seeds);
    const double seconds = median(all_seconds, (size_t)seeds);
    g_autofree char *plainly = rerun_plainly(command);
    printf("  %-32s %4d/%-2d %8.1f %9.1f %8.1f  %s\n", name, found, seeds, runs, seconds * 1e3,
           seconds / unit_seconds(), plainly);
    tally->rows++;
    tally->always_found += found == seeds;
    tally->log_runs += log(runs);
    tally->log_seconds += log(seconds);
    return seconds;
}

/* An infinite target is none. */
static void show_tally(const struct tally *tally, double runs_target, double units_target)
{
    const double runs = exp(tally->log_runs / tally->rows);
    const double units = exp(tally->log_seconds / tally->rows) / unit_seconds();
    show_at_least("found with every seed", tally->always_found, "bugs", tally->rows);
    show_at_most("runs to failure, geometric mean", runs, "runs", runs_target);
    show_at_most("time to failure, geometric mean", units, "units", units_target);
}

void bench_systems(void)
{
    static const char finalizer[] =
        "--inject finalizer:hook=fiber_scheduler_block,call=fiber_run_finalizers";
    static const struct {
        const char *command;
        const char *options;
    } systems[] = {
        {"fiber-pool --variant buggy", finalizer},
        {"fiber-pool --variant half-fixed", finalizer},
        {"task-ring --variant buggy", ""},
        {"load-gate --variant buggy", "--inject stall"},
        {"load-gate --variant half-fixed", "--inject stall"},
    };
    struct tally tally = {0};
    print_heading();
    for (size_t i = 0; i < G_N_ELEMENTS(systems); i++) {
        g_autofree char *command = g_strconcat("build/repros/", systems[i].command, NULL);
        search_row(&tally, systems[i].command, systems[i].options, command);
    }
    show_tally(&tally, INFINITY, INFINITY);
}

/* The executables in a folder, in order, but for fixed variants. */
static GStrv list_programs(const char *folder)
{
    g_autofree char *quoted = g_shell_quote(folder);
    g_autofree char *list = g_strdup(
        measure(
            "sh -c 'find -L \"$0\" -maxdepth 1 -type f -executable ! -name \"*-fixed\" | sort' %s",
            quoted)
            .out);
    return g_strsplit(g_strchomp(list), "\n", -1);
}

static void search_folder(struct tally *tally, const char *folder, const char *options)
{
    g_auto(GStrv) programs = list_programs(folder);
    print_heading();
    for (GStrv program = programs; *program; program++) {
        g_autofree char *name = g_path_get_basename(*program);
        g_autofree char *command = g_shell_quote(*program);
        search_row(tally, name, options, command);
    }
}

void bench_catalog(void)
{
    struct tally tally = {0};
    search_folder(&tally, "build/repros/catalog", "--inject all");
    show_tally(&tally, INFINITY, INFINITY);
}

void bench_store_buffer(void)
{
    struct tally with = {0}, without = {0};
    search_folder(&with, "build/repros/catalog", "--inject all");
    search_folder(&without, "build/repros/catalog", "--inject all --no-inject store-buffer");
    show_at_most("time to failure, with it against without",
                 exp((with.log_seconds - without.log_seconds) / with.rows), "times", 1.1);
}

/* Runs the Ruby program under GC.stress, and adds its processor time to `seconds`. It has hung, and
 * is ended, once it has used next to none for half a second. Returns whether it hung. */
static bool hangs_under_stress(double *seconds)
{
    char script[] = "GC.stress = true; load '" UPLOADS "'";
    char *argv[] = {"ruby", "-W0", "-rasync", "-rtempfile", "-e", script, NULL};
    pid_t child;
    clockid_t clock;
    if (posix_spawnp(&child, argv[0], NULL, NULL, argv, environ) != 0 ||
        clock_getcpuclockid(child, &clock) != 0) {
        *seconds = NAN;
        return false;
    }
    double used = 0;
    for (double before = -1; used - before > 0.02;) {
        before = used;
        g_usleep(G_USEC_PER_SEC / 2);
        struct timespec time;
        clock_gettime(clock, &time);
        used = (double)time.tv_sec + (double)time.tv_nsec / 1e9;
    }
    int status = 0;
    kill(child, SIGKILL);
    waitpid(child, &status, 0);
    *seconds += used;
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
}

static double seconds_to_hang_under_stress(void)
{
    double seconds[3] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(seconds); i++)
        while (isfinite(seconds[i]) && !hangs_under_stress(&seconds[i]))
            if (seconds[i] > setting("BENCH_SECONDS", 10))
                seconds[i] = INFINITY;
    return median(seconds, G_N_ELEMENTS(seconds));
}

void bench_runtimes(void)
{
    g_autofree char *environment = realpath("build/runtimes-env", NULL);
    if (!environment) {
        puts("  skipped: `make ruby` installs the Ruby 4 that it needs");
        return;
    }
    g_autofree char *old_path = g_strdup(g_getenv("PATH"));
    g_autofree char *path = g_strconcat(environment, "/bin:", old_path, NULL);
    g_autofree char *gems = g_strconcat(environment, "/gems", NULL);
    g_setenv("PATH", path, true);
    g_setenv("GEM_HOME", gems, true);
    g_setenv("ASYNC_SCHEDULER_WORKER_POOL", "true", true);

    struct tally tally = {0};
    print_heading();
    const double jostled = search_row(&tally, "uploads.rb", "", "ruby " UPLOADS);
    const double stressed = seconds_to_hang_under_stress();
    show("the same hang with GC.stress, median of 3", stressed * 1e3, "ms");
    show_at_least("jostle is sooner by", stressed / jostled, "times", 10);

    g_setenv("PATH", old_path, true);
    g_unsetenv("GEM_HOME");
    g_unsetenv("ASYNC_SCHEDULER_WORKER_POOL");
}

static double peer_seconds(const char *pattern, const char *program)
{
    const int seeds = setting("BENCH_SEEDS", 10);
    g_autofree double *seconds = g_new(double, (size_t)seeds);
    g_autofree char *quoted = g_shell_quote(program);
    for (int i = 0; i < seeds; i++) {
        g_autofree char *seed = g_strdup_printf("%d", i + 1);
        g_autoptr(GString) command = g_string_new(pattern);
        g_string_replace(command, "{seed}", seed, 0);
        g_string_replace(command, "{program}", quoted, 0);
        const struct measurement run =
            measure("timeout -k 1 %d %s", setting("BENCH_SECONDS", 10), command->str);
        /* These statuses are timeout's own: the budget ended, or the command could not start. */
        const bool missed = run.status == 0 || run.status == 124 || run.status == 128 + SIGKILL;
        seconds[i] = missed ? INFINITY : run.status >= 125 && run.status <= 127 ? NAN : run.seconds;
    }
    return median(seconds, (size_t)seeds);
}

static void bench_peer(const char *peer, const char *folder)
{
    g_auto(GStrv) parts = g_strsplit(peer, "=", 2);
    if (!parts[0] || !parts[1]) {
        show("a peer that is not NAME=COMMAND", NAN, "");
        return;
    }
    printf("  %s, median time to failure:\n", parts[0]);
    g_auto(GStrv) programs = list_programs(folder);
    double log_units = 0;
    int found = 0;
    for (GStrv program = programs; *program; program++) {
        g_autofree char *name = g_path_get_basename(*program);
        const double units = peer_seconds(parts[1], *program) / unit_seconds();
        show(name, units, "units");
        found += isfinite(units) != 0;
        log_units += isfinite(units) ? log(units) : 0;
    }
    g_autofree char *label = g_strdup_printf("geometric mean of the %d that it found", found);
    show(label, found ? exp(log_units / found) : INFINITY, "units");
}

void bench_outside(void)
{
    const char *folder = g_getenv("BENCH_FOLDER");
    if (!folder) {
        puts("  skipped: BENCH_FOLDER is not set");
        return;
    }
    struct tally tally = {0};
    search_folder(&tally, folder, "");
    show_tally(&tally, 2.9, 15);
    g_auto(GStrv) peers = g_strsplit(g_getenv("BENCH_PEERS") ?: "", ";", -1);
    for (GStrv peer = peers; *peer; peer++)
        bench_peer(*peer, folder);
}
