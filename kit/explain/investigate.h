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

/* A finding that is `known` with a fuller story. `plan` is the one that replays it. NULL if the
 * detailed run does not fail in the same way, or is interrupted. */
struct finding *finding_investigate(const struct finding *known, const struct target *target,
                                    struct runner *runner, const struct run_plan *plan,
                                    const struct finding_origin *origin, enum depth depth);

#endif
