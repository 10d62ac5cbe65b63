/* Makes a finding of a run that failed. */
#ifndef JOSTLE_FROM_RUN_H
#define JOSTLE_FROM_RUN_H

#include "evidence/evidence.h"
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
};

/* Symbolizes the runner's latest run, which was traced and failed. */
struct finding *finding_from_run(const struct target *target, struct runner *runner,
                                 const struct run_result *result,
                                 const struct finding_origin *origin);

/* The same in two halves, between which the evidence can grow. The second frees it. */
struct finding *finding_gather(const struct target *target, struct runner *runner,
                               const struct run_result *result, const struct finding_origin *origin,
                               struct evidence **evidence);
void finding_tell(struct finding *finding, struct evidence *evidence, const struct target *target,
                  const struct finding_origin *origin);

struct finding_history finding_history_of(const struct finding_origin *origin);

#endif
