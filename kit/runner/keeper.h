/* A keeper is the process that starts a runner's targets and outlives them. It adopts their
 * orphans, ends whatever a run leaves, and does so too when the command is killed. It watches each
 * run for a stuck turn and for the time limit. It signals only its own descendants. */
#ifndef JOSTLE_KEEPER_H
#define JOSTLE_KEEPER_H

#include "confinement.h"

struct keeper_report {
    int status;          /* the first process's wait status */
    int exec_error;      /* errno if it could not be started */
    int folder_error;    /* the same for the launch's folder, */
    int isolation_error; /* and for the view */
    int setup_status;    /* wait statuses of --setup and --check, or 0 */
    int check_status;
    bool timed_out;
    bool slowed; /* these two as in struct run_result */
    bool stood_still;
    bool warm_lost; /* the warm process has died */
};

struct keeper;

struct keeper *keeper_new(const struct launch *launch, const struct confinement *confinement,
                          GError **error);

/* Ends the keeper and all its descendants, and waits for that. */
void keeper_free(struct keeper *keeper);

/* Starts watching a run. With `fresh` it ends the warm process and starts the program, or
 * else resumes its snapshot if `control.snapshot` says so. */
void keeper_start_run(struct keeper *keeper, bool fresh);

/* NULL until the run is over and cleared away; then the keeper raises control.attention. */
const struct keeper_report *keeper_report(const struct keeper *keeper);

/* The run has passed, and its process stays for the next. */
void keeper_end_run(struct keeper *keeper);

bool keeper_is_alive(const struct keeper *keeper);

void futex_wake(uint32_t *word);

#endif
