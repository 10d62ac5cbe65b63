/* What the parts of a hunt share. Only this folder includes it. */
#ifndef JOSTLE_HUNT_STATE_H
#define JOSTLE_HUNT_STATE_H

#include "base/self.h"
#include "coverage.h"
#include "crashes.h"
#include "hang.h"
#include "hunt.h"
#include "live_line.h"
#include "postponed.h"
#include "search/late.h"

#include <pthread.h>

struct job {
    struct hunt *hunt;
    unsigned index;
    pthread_t thread;
    bool started;
    uint64_t run_end; /* of its latest planned run, by self_elapsed; what follows only confirms */
    struct runner *runner;
};

struct hunt {
    const struct target *target;
    const struct hunt_settings *settings;
    struct search *search;
    struct late_search *late;
    struct focus *focus;
    struct crash_watch *crashes;
    struct hang_judge hangs;
    struct postponed postponed;
    struct job *jobs;
    struct budget budget;
    uint64_t start; /* of the budget, by self_elapsed */
    bool fresh_only;
    GMutex reporting;
    struct live_line line;
    uint64_t refused_cause; /* for which on_failure gave an error */

    GMutex lock; /* guards the rest */
    struct coverage *coverage;
    GHashTable *causes; /* to how many runs had each */
    uint64_t claimed;   /* runs taken from the budget */
    uint64_t runs;
    uint64_t passed_runs;
    uint64_t ignored_runs;
    uint64_t runs_before; /* the budget began */
    uint64_t unconfirmed; /* failures that were taken back */
    uint64_t found;       /* causes */
    struct parting parting;
    bool planned;         /* some run has been */
    bool had_its_runs;    /* the budget in runs was spent */
    bool disturbed;       /* some run has been, in time to count */
    bool repeated;        /* some run has been, to see whether it goes the same way */
    bool probed;          /* for generated code */
    bool has_more_causes; /* the latest failing run showed more than could be reported */
    bool stopping;
    GError *error;
};

static inline bool hunt_is_out_of_time(const struct hunt *hunt)
{
    return hunt->budget.time && self_elapsed() - hunt->start >= hunt->budget.time;
}

#endif
