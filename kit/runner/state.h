/* A runner's own state, for runner.c, which makes one run, and retries/retries.c, which decides
 * whether to make it again. For the runner's thread. */
#ifndef JOSTLE_RUNNER_STATE_H
#define JOSTLE_RUNNER_STATE_H

#include "keeper.h"
#include "patch_server.h"
#include "runner.h"
#include "snapshot/resumer.h"

struct runner {
    struct launch *launch;
    struct keeper *keeper;
    struct patch_server patches;
    struct confinement confinement;
    GRegex *bad_output;
    unsigned job;
    uint64_t runs;
    uint64_t patience; /* nanoseconds for one run; 0 for no limit */
    bool cancelled;
    bool pinned;
    bool tried_owners;           /* a failure has been run again with the real owners of files */
    bool warm;                   /* a warm process is waiting */
    bool armed_early;            /* and had memory sites armed before it stopped */
    bool resting;                /* and so is the process of the latest run */
    bool reused;                 /* the latest run was not its process's first */
    uint64_t reuse_from;         /* the next run at which to try that */
    bool tried_thread_ids;       /* its first run has been made, and checked against real ids */
    uint64_t cause_with_handler; /* of the latest failure that an EINTR gave with its handler too */
    enum warm_point warm_point;
    struct resumer *resumer;
    enum start start; /* of the run in flight, or the latest */
    bool frozen;      /* its keeper has a snapshot */
    struct run_result result;
};

/* One run, started again for as long as it needs more isolation than it has. */
const struct run_result *runner_run_confined(struct runner *runner, const struct run_plan *plan,
                                             GError **error);

/* The runner owns the result. */
struct resumer *runner_make_resumer(struct runner *runner);

#endif
