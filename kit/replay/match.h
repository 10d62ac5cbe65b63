/* Carries a finding's schedule over to another build of its target, by function and line. */
#ifndef JOSTLE_FINDING_MATCH_H
#define JOSTLE_FINDING_MATCH_H

#include "finding/finding.h"
#include "hunt/hunt.h"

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

/* Replays each finding in `folder` on `target`, whatever build it was made with, and reports the
 * failures as a hunt with these settings would. Only schedules are taken from the findings: no
 * command, variable or plug-in. Sets `runs` to the number that it made. */
bool finding_replay_regressions(const char *folder, const struct target *target,
                                const struct hunt_settings *settings, uint64_t *runs,
                                GError **error);

/* The same for one finding, on the caller's runner. Adds to `runs`. */
bool finding_replay_regression(const struct finding *finding, const struct target *target,
                               struct runner *runner, const struct hunt_settings *settings,
                               uint64_t *runs, GError **error);

#endif
