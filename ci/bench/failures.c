/* How soon jostle finds known bugs, and how far it shrinks them. */
#include "table.h"

#include <jansson.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define UPLOADS "source/repros/ruby/uploads.rb"
#define FINALIZER "--inject finalizer:hook=fiber_scheduler_block,call=fiber_run_finalizers"

void bench_systems(void)
{
    static const struct bug systems[] = {
        {"fiber pool", FINALIZER, "build/repros/fiber-pool --variant buggy"},
        {"fiber pool, half fixed", FINALIZER, "build/repros/fiber-pool --variant half-fixed"},
        {"task ring", "", "build/repros/task-ring --variant buggy"},
        {"load gate", "--inject stall", "build/repros/load-gate --variant buggy"},
        {"load gate, half fixed", "--inject stall", "build/repros/load-gate --variant half-fixed"},
    };
    struct table *table = table_start();
    for (size_t i = 0; i < G_N_ELEMENTS(systems); i++)
        table_add(table, &systems[i]);
    table_finish(table);
}

/* A file NAME.run holds `OPTIONS -- COMMAND`. Any other is the command itself. */
static struct bug read_bug(const char *path, const char *options)
{
    char *name = g_path_get_basename(path), *text = NULL;
    if (!g_str_has_suffix(name, ".run"))
        return (struct bug){name, options, g_shell_quote(path)};
    *strrchr(name, '.') = '\0';
    char *dashes = g_file_get_contents(path, &text, NULL, NULL) ? strstr(text, "-- ") : NULL;
    if (!dashes)
        g_error("%s should hold OPTIONS -- COMMAND", path);
    *dashes = '\0';
    return (struct bug){name, text, dashes + strlen("-- ")};
}

/* The bugs of a folder, in order, without fixed variants. */
static GArray *list_bugs(const char *folder, const char *options)
{
    g_autofree char *quoted = g_shell_quote(folder);
    g_autofree char *list =
        g_strdup(measure("sh -c 'find -L \"$0\" -maxdepth 1 -type f ! -name \"*-fixed\" "
                         "\\( -executable -o -name \"*.run\" \\) | sort' %s",
                         quoted)
                     .out);
    g_auto(GStrv) paths = g_strsplit(g_strchomp(list), "\n", -1);
    GArray *bugs = g_array_new(false, false, sizeof(struct bug));
    for (GStrv path = paths; *path; path++) {
        const struct bug bug = read_bug(*path, options);
        g_array_append_val(bugs, bug);
    }
    return bugs;
}

/* Returns the geometric mean of the seconds. */
static double search_folder(const char *folder, const char *options)
{
    g_autoptr(GArray) bugs = list_bugs(folder, options);
    struct table *table = table_start();
    for (guint i = 0; i < bugs->len; i++)
        table_add(table, &g_array_index(bugs, struct bug, i));
    return table_finish(table);
}

void bench_catalog(void)
{
    search_folder("build/repros/catalog", "--inject all");
}

void bench_store_buffer(void)
{
    const double with = search_folder("build/repros/catalog", "--inject all");
    const double without =
        search_folder("build/repros/catalog", "--inject all --no-inject store-buffer");
    show_at_most("time to failure, with it against without", with / without, "times", 1.1);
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

    struct table *table = table_start();
    const double jostled = table_add(table, &(struct bug){"uploads.rb", "", "ruby " UPLOADS});
    table_finish(table);
    const double stressed = seconds_to_hang_under_stress();
    show("the same hang with GC.stress, median of 3", stressed * 1e3, "ms");
    show_at_least("jostle is sooner by", stressed / jostled, "times", 10);

    g_setenv("PATH", old_path, true);
    g_unsetenv("GEM_HOME");
    g_unsetenv("ASYNC_SCHEDULER_WORKER_POOL");
}

static const char *outside_folder(void)
{
    const char *folder = g_getenv("BENCH_FOLDER");
    if (!folder)
        puts("  skipped: BENCH_FOLDER is not set");
    return folder;
}

void bench_outside(void)
{
    const char *folder = outside_folder();
    if (folder)
        search_folder(folder, "");
}

/* Those that shrinking leaves, or -1 if this seed does not find the bug. */
static int interventions_left(const struct bug *bug, int seed)
{
    empty_cache();
    const struct measurement search =
        measure("jostle run --json --jobs 1 --seed %d --time %ds %s -- %s", seed,
                setting("BENCH_SECONDS", 10), bug->options, bug->command);
    json_t *result = json_loads(search.out, 0, NULL);
    int count = -1;
    json_unpack(result, "{si}", "interventions", &count);
    json_decref(result);
    return count;
}

void bench_shrinking(void)
{
    const char *folder = outside_folder();
    if (!folder)
        return;
    g_autoptr(GArray) bugs = list_bugs(folder, "");
    g_autoptr(GArray) counts = g_array_new(false, false, sizeof(double));
    double most = 0;
    for (guint i = 0; i < bugs->len; i++) {
        const struct bug *bug = &g_array_index(bugs, struct bug, i);
        g_autoptr(GString) row = g_string_new(NULL);
        for (int seed = 1; seed <= setting("BENCH_SEEDS", 10); seed++) {
            const double count = interventions_left(bug, seed);
            g_string_append_printf(row, count < 0 ? " -" : " %.0f", count);
            if (count >= 0)
                g_array_append_val(counts, count);
            most = MAX(most, count);
        }
        printf("  %-36s%s\n", bug->name, row->str);
    }
    show_at_most("interventions left, median",
                 counts->len ? median((double *)(void *)counts->data, counts->len) : NAN, "", 2);
    show_at_most("the most", most, "", 6);
}
