/* From a finding to something that a runner can run, and back:
 *
 *     struct replay *replay = replay_new(finding, NULL, environ, &error);
 *     struct runner *runner = runner_new(replay->target, 0, &error);
 *     const struct run_result *result = runner_run(runner, &replay->plan, &error);
 *     if (!replay_reproduced(finding, result))
 *         why = replay_difference(finding, replay, result);
 */
#ifndef JOSTLE_FINDING_REPLAY_H
#define JOSTLE_FINDING_REPLAY_H

#include "finding/finding.h"
#include "runner/runner.h"

/* The caller may change the target until a runner has it, and the plan at any time. */
struct replay {
    struct target *target;
    struct run_plan plan; /* fresh, not traced and with no log; holds a reference to its arming */
    GArray *schedule;     /* of struct intervention; what the plan points at */
};

typedef struct replay replay_t; /* for g_autoptr */

/* The target gets `environment`, with the finding's kept values over it; NULL gives it those values
 * alone. It runs in the saved directory, or in the current one if that is gone.
 *
 * With a `command`, that runs instead of the saved one, in the current directory, and
 * `environment` wins over the kept values. Everything that runs a finding comes through here. */
struct replay *replay_new(const struct finding *finding, char *const *command,
                          char *const *environment, GError **error);
void replay_free(struct replay *replay);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(replay_t, replay_free)

/* A new reference to the arming with which the finding was made. */
struct arming *replay_arming(const struct finding *finding);

/* The site of a saved place, for a run of `target`. SITE_NONE if its injector is off there. */
site_key replay_site(const struct finding *finding, const struct finding_place *place,
                     const struct target *target);

/* Whether the run failed in the saved way. */
bool replay_reproduced(const struct finding *finding, const struct run_result *result);

/* A sentence on how a run that did not reproduce the finding differed from it, and what to do. It
 * names the first differing event if both have their events. The caller frees it. */
char *replay_difference(const struct finding *finding, const struct replay *replay,
                        const struct run_result *result);

/* The variables that have in `target` the value that the finding keeps. The caller frees the array,
 * but not the names. */
const char **replay_kept_names(const struct finding *saved, const struct target *target);

/* A new finding from the runner's latest run, which was traced, with the saved one's history. It
 * keeps no variable's value that the saved one did not. */
struct finding *replay_finding(const struct finding *saved, const struct replay *replay,
                               struct runner *runner, const struct run_result *result);

/* The same for a fresh run of `plan`, explained in depth. NULL, with no error, if that does not
 * fail in the saved way. */
struct finding *replay_and_explain(const struct finding *saved, const struct replay *replay,
                                   struct runner *runner, struct run_plan plan, GError **error);

#endif
