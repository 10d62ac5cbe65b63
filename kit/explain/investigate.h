/* Explains a failure in depth, which takes further runs: one that records details, and some that
 * differ from it in one intervention. Together they take a second at most, or five runs'
 * time if that is more. */
#ifndef JOSTLE_INVESTIGATE_H
#define JOSTLE_INVESTIGATE_H

#include "from_run.h"

enum depth {
    DETAILS_ONLY, /* one run, which gives the names, lines and values */
    WITH_CONTRAST
};

struct investigation {
    const struct target *target;
    const struct run_plan *plan; /* the one that replays the finding */
    const struct finding_origin *origin;
    enum depth depth;
    struct runner *runner;
    struct runner *warm; /* if not NULL, a runner that is quicker for the other runs */
};

/* The same run, with the details recorded. */
struct run_plan investigation_plan(const struct run_plan *plan);

/* A finding that is `known` with a fuller story. NULL if the detailed run does not fail in the same
 * way, or is interrupted. */
struct finding *finding_investigate(const struct finding *known,
                                    const struct investigation *investigation);

/* The same from such a run, which is the runner's latest, and failed with `failure`. */
struct finding *finding_from_details(const struct run_result *result, const struct failure *failure,
                                     const struct investigation *investigation);

#endif
