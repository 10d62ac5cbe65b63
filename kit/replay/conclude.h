/* From a failing run to a saved finding: confirms it in a fresh process, saves it, shrinks it and
 * shows it.
 */
#ifndef JOSTLE_CONCLUDE_H
#define JOSTLE_CONCLUDE_H

#include "finding/finding.h"
#include "hunt/hunt.h"

struct conclusion_settings {
    const struct target *target;
    const char *out;
    const char *const *keep_env;
    uint64_t seed;
    uint64_t shrink_time; /* nanoseconds; 0 only to see whether it fails on its own */
    unsigned jobs;        /* that shrinking may use; 0 is 1 */
    uint64_t step_time; /* if not 0, a closer limit on each step: replays, shrinking, plain runs */
    bool quiet;         /* save the finding, but print nothing */
    bool ends_search;   /* so the job's runner may be put to other use */
    bool has_evidence;  /* a failure that is in doubt has been saved, and another need not be */
};

/* The finding, saved in its `folder`; the caller frees it. If it has a `doubt`, it is no verdict on
 * the target, and is saved apart from the others. An interrupt cuts the work short, and is no
 * error. */
struct finding *conclude(const struct failed_run *failed,
                         const struct conclusion_settings *settings, GError **error);

#endif
