#include "live_line.h"

#include "base/self.h"

#include <glib.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/* Between updates: often enough to look alive, seldom enough to read. */
enum { PERIOD_NANOSECONDS = 200 * 1000 * 1000 };

struct live_line live_line_start(uint64_t limit, uint64_t runs_before)
{
    return (struct live_line){.on_terminal =
                                  isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0,
                              .start = self_elapsed(),
                              .limit = limit,
                              .runs_before = runs_before};
}

void live_line_show_runs(struct live_line *line, uint64_t runs)
{
    if (!line->on_terminal)
        return;
    const uint64_t age = self_elapsed() - line->start, limit = line->limit;
    if (age - line->shown < PERIOD_NANOSECONDS)
        return;
    line->shown = age;
    g_autofree char *left =
        limit ? g_strdup_printf(", %.0f s left", (double)(limit - MIN(limit, age)) / 1e9) : NULL;
    fprintf(stderr, "\r\033[Kjostle: %" PRIu64 " runs, %.0f a second%s", runs,
            (double)(runs - line->runs_before) * 1e9 / (double)age, left ? left : "");
}

void live_line_show_long_run(struct live_line *line)
{
    if (!line->on_terminal)
        return;
    line->shown = self_elapsed() - line->start;
    fputs("\r\033[Kjostle: a run is taking long; seeing whether it ends within --timeout", stderr);
}

void live_line_clear(const struct live_line *line)
{
    if (line->shown)
        fputs("\r\033[K", stderr);
}
