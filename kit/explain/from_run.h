/* Makes a finding of a run that failed. */
#ifndef JOSTLE_FROM_RUN_H
#define JOSTLE_FROM_RUN_H

#include "finding/finding.h"
#include "runner/runner.h"

/* How the search came to it. Pointers are copied from. */
struct finding_origin {
    uint64_t seed;
    uint64_t runs;
    double seconds;
    uint32_t found_interventions; /* before shrinking */
    uint32_t replays;             /* fresh runs made to confirm it */
    uint32_t reproduced;          /* and how many of those failed in the same way */
    const char *const *keep_env;  /* names given to --env, or NULL */
    const char *const *needs_env; /* names without which it does not fail, or NULL */
    uint64_t times_seen;          /* under --keep-going, of `runs_seen` runs; else 0 */
    uint64_t runs_seen;
    GHashTable *usual_sites; /* from finding_usual_sites, or NULL */
};

/* The set of sites that `plan` reaches without its interventions, which costs a run. NULL if that
 * does not pass, or if the explanation of this plan has no use for it. */
GHashTable *finding_usual_sites(struct runner *runner, const struct run_plan *plan);

/* Symbolizes the runner's latest run, which was traced and failed. */
struct finding *finding_from_run(const struct target *target, struct runner *runner,
                                 const struct run_result *result,
                                 const struct finding_origin *origin);

#endif
