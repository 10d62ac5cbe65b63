#include "table.h"

#include <signal.h>
#include <stdio.h>

#define SEARCH \
    " run --json --no-shrink --jobs 1 --seed {seed} --time {seconds}s {options} -- {program}"

enum { PLAIN_ATTEMPTS = 200 };

/* To the failure, and then for the whole command, with its confirming and report. */
enum figure { RUNS, SECONDS, WHOLE_SECONDS, FIGURE_COUNT };

/* Medians over seeds. A search that finds nothing counts as endless. */
struct result {
    int found;
    double figures[FIGURE_COUNT];
};

struct tool {
    char *name;
    char *pattern;
    enum role { THIS_BUILD, BASELINE, PEER } role;
    GArray *results; /* one for each row */
};

struct table {
    GArray *tools; /* this build first */
    int seeds;
    int budget;
};

/* A geometric mean in the making. */
struct mean {
    int count;
    double log_sum;
};

static void mean_add(struct mean *mean, double value)
{
    mean->count++;
    mean->log_sum += log(value);
}

static double mean_of(struct mean mean)
{
    return exp(mean.log_sum / mean.count);
}

static struct tool *tool_at(const struct table *table, guint index)
{
    return &g_array_index(table->tools, struct tool, index);
}

static const struct result *result_at(const struct tool *tool, guint row)
{
    return &g_array_index(tool->results, struct result, row);
}

/* Takes `pattern`. */
static void add_tool(struct table *table, const char *name, enum role role, char *pattern)
{
    const struct tool tool = {g_strdup(name), pattern, role,
                              g_array_new(false, false, sizeof(struct result))};
    g_array_append_val(table->tools, tool);
}

struct table *table_start(void)
{
    struct table *table = g_new(struct table, 1);
    *table = (struct table){g_array_new(false, false, sizeof(struct tool)),
                            setting("BENCH_SEEDS", 10), setting("BENCH_SECONDS", 10)};
    add_tool(table, "jostle", THIS_BUILD, g_strdup("jostle" SEARCH));
    if (g_getenv("BENCH_BASELINE")) {
        g_autofree char *quoted = g_shell_quote(g_getenv("BENCH_BASELINE"));
        add_tool(table, "baseline", BASELINE, g_strconcat(quoted, SEARCH, NULL));
    }
    g_auto(GStrv) peers = g_strsplit(g_getenv("BENCH_PEERS") ?: "", ";", -1);
    for (GStrv peer = peers; *peer; peer++) {
        g_auto(GStrv) parts = g_strsplit(*peer, "=", 2);
        if (parts[0] && parts[1])
            add_tool(table, parts[0], PEER, g_strdup(parts[1]));
        else
            show("a peer that is not NAME=COMMAND", NAN, "");
    }
    printf("  %-36s %7s %8s %9s %9s %8s  %s\n", "", "found", "runs", "ms", "whole", "units",
           "rerun plainly");
    return table;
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

static struct measurement search(const struct table *table, const struct tool *tool,
                                 const struct bug *bug, int seed)
{
    g_autofree char *seed_text = g_strdup_printf("%d", seed);
    g_autofree char *budget = g_strdup_printf("%d", table->budget);
    g_autofree char *name = g_shell_quote(bug->name);
    g_autoptr(GString) command = g_string_new(tool->pattern);
    g_string_replace(command, "{seed}", seed_text, 0);
    g_string_replace(command, "{seconds}", budget, 0);
    g_string_replace(command, "{name}", name, 0);
    g_string_replace(command, "{options}", bug->options, 0);
    g_string_replace(command, "{program}", bug->command, 0);
    empty_cache();
    return measure("%s", command->str);
}

/* One tool's searches for one bug. */
struct series {
    int found;
    double *figures[FIGURE_COUNT]; /* for each seed */
};

static void note_search(struct series *series, int index, struct measurement run, int budget)
{
    const double seconds = isnan(run.reported_seconds) ? run.seconds : run.reported_seconds;
    const bool could_not_start = run.status > 1 && isnan(run.runs);
    const bool found = run.status == 1 && seconds <= budget;
    const double figures[FIGURE_COUNT] = {run.runs, seconds, run.seconds};
    for (int i = 0; i < FIGURE_COUNT; i++)
        series->figures[i][index] = found ? figures[i] : could_not_start ? NAN : INFINITY;
    series->found += found;
}

static void print_result(const struct table *table, const char *name, const struct result *result,
                         const char *remark)
{
    printf("  %-36s %4d/%-2d %8.1f %9.1f %9.1f %8.1f  %s\n", name, result->found, table->seeds,
           result->figures[RUNS], result->figures[SECONDS] * 1e3,
           result->figures[WHOLE_SECONDS] * 1e3, result->figures[SECONDS] / unit_seconds(), remark);
}

/* Once a tool has missed with more than half of the seeds, its median is known, and the rest are
 * counted as misses. */
double table_add(struct table *table, const struct bug *bug)
{
    struct series *all = g_new0(struct series, table->tools->len);
    for (guint i = 0; i < table->tools->len; i++)
        for (int k = 0; k < FIGURE_COUNT; k++)
            all[i].figures[k] = g_new(double, (size_t)table->seeds);
    for (int done = 0; done < table->seeds; done++)
        for (guint i = 0; i < table->tools->len; i++)
            note_search(&all[i], done,
                        done - all[i].found > table->seeds / 2
                            ? (struct measurement){0}
                            : search(table, tool_at(table, i), bug, done + 1),
                        table->budget);
    for (guint i = 0; i < table->tools->len; i++) {
        struct result result = {.found = all[i].found};
        for (int k = 0; k < FIGURE_COUNT; k++) {
            result.figures[k] = median(all[i].figures[k], (size_t)table->seeds);
            g_free(all[i].figures[k]);
        }
        g_array_append_val(tool_at(table, i)->results, result);
        g_autofree char *name =
            i ? g_strconcat("  ", tool_at(table, i)->name, NULL) : g_strdup(bug->name);
        g_autofree char *remark = i ? g_strdup("") : rerun_plainly(bug->command);
        print_result(table, name, &result, remark);
    }
    g_free(all);
    const struct tool *own = tool_at(table, 0);
    return result_at(own, own->results->len - 1)->figures[SECONDS];
}

static double summarize_own(const struct table *table, const struct tool *own)
{
    struct mean runs = {0}, seconds = {0};
    int reliable = 0;
    for (guint row = 0; row < own->results->len; row++) {
        const struct result *result = result_at(own, row);
        reliable += 10 * result->found >= 9 * table->seeds;
        if (!isinf(result->figures[SECONDS])) {
            mean_add(&runs, result->figures[RUNS]);
            mean_add(&seconds, result->figures[SECONDS]);
        }
    }
    show_at_least("found with nine seeds of ten", reliable, "bugs", own->results->len);
    show("runs to failure, geometric mean of those found", mean_of(runs), "runs");
    show("time to failure, the same", mean_of(seconds) / unit_seconds(), "units");
    return mean_of(seconds);
}

/* Where the baseline misses, it counts as taking the whole budget. */
static void compare_with_baseline(const struct table *table, const struct tool *own,
                                  const struct tool *baseline)
{
    struct mean slow = {0}, quick = {0};
    double worst = 0;
    for (guint row = 0; row < own->results->len; row++) {
        const double ours = result_at(own, row)->figures[SECONDS];
        const double theirs = result_at(baseline, row)->figures[SECONDS];
        if (isinf(ours) && isinf(theirs))
            continue;
        const double ratio = ours / (isinf(theirs) ? table->budget : theirs);
        mean_add(theirs > 1 ? &slow : &quick, ratio);
        worst = MAX(worst, ratio);
    }
    puts("  Time to failure over the baseline's:");
    if (slow.count)
        show_at_most("where that takes over a second, geometric mean", mean_of(slow), "times",
                     0.25);
    if (quick.count)
        show_at_most("where it takes less, geometric mean", mean_of(quick), "times", 0.5);
    show_at_most("the worst", worst, "times", 1.5);
}

static void compare_with_peer(const struct tool *own, const struct tool *peer)
{
    struct mean means[FIGURE_COUNT] = {0};
    for (guint row = 0; row < own->results->len; row++) {
        const struct result *ours = result_at(own, row), *theirs = result_at(peer, row);
        if (isinf(ours->figures[SECONDS]) || isinf(theirs->figures[SECONDS]))
            continue;
        for (int k = 0; k < FIGURE_COUNT; k++)
            mean_add(&means[k], theirs->figures[k] / ours->figures[k]);
    }
    printf("  %s over jostle, on the %d that both found, geometric means:\n", peer->name,
           means[RUNS].count);
    if (!isnan(means[RUNS].log_sum))
        show_at_least("runs", mean_of(means[RUNS]), "times", 1);
    show_at_least("seconds", mean_of(means[SECONDS]), "times", 2);
    show_at_least("seconds of the whole command", mean_of(means[WHOLE_SECONDS]), "times", 1);
}

double table_finish(struct table *table)
{
    const struct tool *own = tool_at(table, 0);
    const double seconds = summarize_own(table, own);
    for (guint i = 1; i < table->tools->len; i++)
        if (tool_at(table, i)->role == BASELINE)
            compare_with_baseline(table, own, tool_at(table, i));
        else
            compare_with_peer(own, tool_at(table, i));
    for (guint i = 0; i < table->tools->len; i++) {
        g_free(tool_at(table, i)->name);
        g_free(tool_at(table, i)->pattern);
        g_array_unref(tool_at(table, i)->results);
    }
    g_array_unref(table->tools);
    g_free(table);
    return seconds;
}
