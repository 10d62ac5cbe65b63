/* Replaying a failure in a fresh process, and what conclude.c knows of that failure as it goes. For
 * the thread that concludes. */
#ifndef JOSTLE_CONFIRM_H
#define JOSTLE_CONFIRM_H

#include "conclude.h"
#include "explain/investigate.h"

#define SECOND UINT64_C(1000000000)

enum {
    /* For a failure that the first replay does not repeat: enough to give a rough rate. */
    MAX_REPLAYS = 10,
    /* If a replay takes longer than this, shrinking will take seconds, so the failure is shown
     * first. */
    SLOW_REPLAY_NANOSECONDS = 100 * 1000 * 1000
};

struct inquiry {
    const struct conclusion_settings *settings;
    struct runner *runner;
    struct runner
        *loaded; /* the job's own, if it has a suite loaded that would be slow to load again */
    struct runner *warm; /* the same, if it can fork runs and the search has done with it */
    bool suits_details;
    bool wants_details;              /* of the next replay that confirms */
    const struct finding *explained; /* the one that such a replay gave, with its whole story */
    struct failure failure;
    struct run_plan plan;
    struct finding_origin origin;
    uint64_t replay_time; /* of the latest */
    uint64_t patience;    /* of the runner; 0 for none */
    uint64_t deadline;    /* for shrinking, by self_elapsed */
    int interruption;     /* a signal that is set aside for one more replay */
};

static inline uint64_t within_step(const struct inquiry *inquiry, uint64_t time)
{
    const uint64_t limit = inquiry->settings->step_time;
    return limit ? MIN(limit, time) : time;
}

static inline struct run_plan plan_for(const struct inquiry *inquiry, const GArray *schedule)
{
    struct run_plan plan = inquiry->plan;
    plan.interventions = (const struct intervention *)schedule->data;
    plan.count = schedule->len;
    return plan;
}

/* Whether there is time for a fuller story and for finding the needed variables. */
bool confirm_has_time_for_extras(const struct inquiry *inquiry);

/* `plan` must outlive the result. */
struct investigation confirm_investigation(const struct inquiry *inquiry,
                                           const struct run_plan *plan);

/* Whether a replay with details is likely to confirm this failing run, and to hold nothing up. */
bool confirm_suits_details(const struct target *target, const struct run_result *result);

struct finding *confirm_describe(const struct inquiry *inquiry, struct runner *runner,
                                 const struct run_result *result);

/* Replays the schedule once, or if that does not repeat the failure, up to `most` times to give a
 * rate. NULL if none does. */
struct finding *confirm(struct inquiry *inquiry, const GArray *schedule, unsigned most);

/* For a failure that no fresh process repeats: whether every forked one does. A fork has another
 * thread id than its start-up saw, and shares the state of open files with the runs before it. */
bool confirm_comes_of_forking(const struct inquiry *inquiry, const GArray *schedule,
                              const struct failed_run *failed);

#endif
