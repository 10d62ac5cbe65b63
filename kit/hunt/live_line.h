/* The line on a terminal that shows how a search is going. The caller serialises all calls. */
#ifndef JOSTLE_LIVE_LINE_H
#define JOSTLE_LIVE_LINE_H

#include <stdbool.h>
#include <stdint.h>

struct live_line {
    bool on_terminal;
    uint64_t start;       /* of the budget, by self_elapsed */
    uint64_t limit;       /* the budget in nanoseconds, or 0 */
    uint64_t runs_before; /* the budget began */
    uint64_t shown;       /* the age at which the line was last written, or 0 */
};

struct live_line live_line_start(uint64_t limit, uint64_t runs_before);

/* Does nothing if the line was written a moment ago. */
void live_line_show_runs(struct live_line *line, uint64_t runs);

void live_line_show_long_run(struct live_line *line);
void live_line_clear(const struct live_line *line);

#endif
