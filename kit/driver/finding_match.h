/* Carries a finding's schedule over to another build of its target, by function and line. */
#ifndef JOSTLE_FINDING_MATCH_H
#define JOSTLE_FINDING_MATCH_H

#include "finding.h"

struct match {
    GArray *schedule;     /* of struct intervention, in the new build's sites */
    struct run_plan plan; /* of the last run: that schedule, and a reference to an arming */
    unsigned fired;       /* how many of the finding's interventions took effect in it */
    uint32_t runs;
};

/* A site is known only once a run has reached it, so this runs `target` again for as long as that
 * matches more. Returns the last run, which is the first that fails, or NULL on error. Either way
 * the caller clears `match`. */
const struct run_result *finding_match(const struct finding *finding, const struct target *target,
                                       struct runner *runner, struct match *match, GError **error);
void match_clear(struct match *match);

struct regressions {
    unsigned replayed;
    unsigned stale; /* of those, how many had an intervention that no longer takes effect */
    uint64_t runs;
    const struct run_result *failed; /* the runner's latest run if one failed, else NULL */
    char *path;                      /* of the finding that it came from; the caller frees it */
};

/* Replays each finding in `folder` on `target`, whatever build it was made with, until one fails.
 * Only schedules are taken from them: no command, variable or plug-in. */
bool finding_replay_regressions(const char *folder, const struct target *target,
                                struct runner *runner, struct regressions *regressions,
                                GError **error);

#endif
