#include "bench.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <jansson.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static char *scratch;
static bool figure_missing;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

void enter_scratch_folder(const char *build)
{
    g_autofree char *source = g_get_current_dir();
    scratch = g_dir_make_tmp("jostle-bench-XXXXXX", NULL);
    if (!scratch || chdir(scratch) != 0 || symlink(build, "build") || symlink(source, "source"))
        g_error("cannot make a scratch folder; check TMPDIR");
    g_autofree char *path = g_strdup_printf("%s/bin:%s", build, g_getenv("PATH"));
    g_autofree char *cache = g_build_filename(scratch, "cache", NULL);
    g_setenv("PATH", path, true);
    g_setenv("XDG_CACHE_HOME", cache, true);
}

void remove_scratch_folder(void)
{
    g_autofree char *quoted = g_shell_quote(scratch);
    measure("rm -rf %s", quoted);
}

void empty_cache(void)
{
    measure("rm -rf cache jostle-out");
}

bool use_cores(int count)
{
    static cpu_set_t usable;
    if (CPU_COUNT(&usable) == 0)
        sched_getaffinity(0, sizeof usable, &usable);
    cpu_set_t chosen = usable;
    for (size_t core = CPU_SETSIZE; CPU_COUNT(&chosen) > count; core--)
        CPU_CLR(core - 1, &chosen);
    return sched_setaffinity(0, sizeof chosen, &chosen) == 0 && CPU_COUNT(&chosen) == count;
}

static void read_result(struct measurement *measurement, const char *command)
{
    json_t *result = json_loads(measurement->out, 0, NULL);
    const char *message = NULL;
    if (!json_object_get(result, "runs") && json_unpack(result, "{ss}", "message", &message) == 0)
        printf("  %s: %s\n", command, message);
    else
        json_unpack(result, "{sFsF}", "runs", &measurement->runs, "seconds",
                    &measurement->reported_seconds);
    json_decref(result);
}

static const char *read_output(int descriptor)
{
    static char text[1 << 16];
    const ssize_t length = pread(descriptor, text, sizeof text - 1, 0);
    text[MAX(length, 0)] = '\0';
    return text;
}

static struct measurement measure_command(const char *command)
{
    struct measurement measurement = {127, NAN, NAN, "", NAN, NAN, NAN};
    g_auto(GStrv) argv = NULL;
    if (!g_shell_parse_argv(command, NULL, &argv, NULL))
        return measurement;
    const int out = memfd_create("out", MFD_CLOEXEC);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);

    const double start = now();
    pid_t child;
    int status;
    struct rusage usage;
    if (posix_spawnp(&child, argv[0], &actions, NULL, argv, environ) == 0 &&
        wait4(child, &status, 0, &usage) == child) {
        measurement.seconds = now() - start;
        measurement.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        measurement.cpu_seconds = (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                                  (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
        measurement.megabytes = (double)usage.ru_maxrss / 1024;
        measurement.out = read_output(out);
        read_result(&measurement, command);
    }
    posix_spawn_file_actions_destroy(&actions);
    close(out);
    return measurement;
}

struct measurement measure(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *command = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return measure_command(command);
}

struct measurement measure_pass(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *rest = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    const struct measurement search =
        measure("jostle run --json --no-shrink --jobs 1 --seed 1 %s", rest);
    /* A search of generated code is inconclusive, and its runs are timed all the same. */
    if (search.status == 0 || (search.status == 125 && isfinite(search.runs)))
        return search;
    printf("  %s: exit status %d, where a pass was due\n", rest, search.status);
    return (struct measurement){search.status, NAN, NAN, "", NAN, NAN, NAN};
}

double plain_seconds(const char *command)
{
    double seconds[300];
    size_t count = 0;
    for (const double end = now() + 0.2; count < 3 || (count < 300 && now() < end); count++) {
        const struct measurement run = measure_command(command);
        if (run.status != 0)
            return NAN;
        seconds[count] = run.seconds;
    }
    return median(seconds, count);
}

double unit_seconds(void)
{
    static double unit;
    if (unit == 0)
        unit = plain_seconds(SMALL_PROGRAM);
    return unit;
}

static int compare(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double median(double *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (isnan(values[i]))
            return NAN;
    qsort(values, count, sizeof *values, compare);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

int setting(const char *name, int usual)
{
    const char *text = g_getenv(name);
    guint64 value = (guint64)usual;
    if (text && !g_ascii_string_to_unsigned(text, 10, 1, INT_MAX, &value, NULL))
        fprintf(stderr, "bench: %s is not a positive whole number; using %d\n", name, usual);
    return (int)value;
}

static void show_figure(const char *label, double value, const char *unit, const char *remark)
{
    figure_missing |= isnan(value);
    g_autofree char *line = isnan(value)
                                ? g_strdup_printf("  %-48s not measured", label)
                                : g_strdup_printf("  %-48s %10.*f %-7s %s", label,
                                                  value < 100 ? 2 : 0, value, unit, remark);
    puts(g_strchomp(line));
}

void show(const char *label, double value, const char *unit)
{
    show_figure(label, value, unit, "");
}

void show_at_most(const char *label, double value, const char *unit, double target)
{
    g_autofree char *remark =
        g_strdup_printf("at most %g: %s", target, value <= target ? "met" : "MISSED");
    show_figure(label, value, unit, isinf(target) ? "" : remark);
}

void show_at_least(const char *label, double value, const char *unit, double target)
{
    g_autofree char *remark =
        g_strdup_printf("at least %g: %s", target, value >= target ? "met" : "MISSED");
    show_figure(label, value, unit, isinf(target) ? "" : remark);
}

bool any_figure_missing(void)
{
    return figure_missing;
}
