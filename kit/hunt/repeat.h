/* Checks that a run is a function of its schedule, by repeating one in a new process. */
#ifndef JOSTLE_REPEAT_H
#define JOSTLE_REPEAT_H

#include "runner/runner.h"

/* What one of two runs did at the first step at which they differ. */
struct parting_event {
    site_key site;   /* SITE_NONE if the run had ended */
    uint32_t thread; /* its index */
    uint32_t operation;
};

struct parting {
    bool differs;
    bool is_located; /* the rest is set; or else they part too late, or not every time */
    uint64_t step;
    struct parting_event before; /* the last that they had in common; SITE_NONE at step 0 */
    struct parting_event first;
    struct parting_event second;
};

/* Whether repeating it would show anything: it passed, and did not depend on real time. */
bool repeat_is_worthwhile(const struct run_result *result);

/* Repeats `result`, which is the runner's latest run and was made by `plan`. Returns the result of
 * the repeat, or of a later one if more were needed to find where they part; NULL on an error. */
const struct run_result *repeat_run(struct runner *runner, const struct run_plan *plan,
                                    const struct run_result *result, struct parting *parting,
                                    GError **error);

#endif
