/* The search loop: runs the target on every job until it fails or the budget ends. One thread
 * calls these functions; the hunt starts and ends the threads of the other jobs itself. */
#ifndef JOSTLE_HUNT_H
#define JOSTLE_HUNT_H

#include "repeat.h"
#include "search/search.h"

/* A run that failed, of a cause not seen before. */
struct failed_run {
    struct runner *runner;           /* whose latest run it was */
    const struct run_result *result; /* with that cause as its failure */
    uint64_t runs;
    double seconds;
    unsigned job;
    bool fresh_only; /* the target does not behave the same when it is forked */
};

/* Whichever ends first ends the search. 0 is no limit. */
struct budget {
    uint64_t time; /* nanoseconds */
    uint64_t runs;
};

struct hunt_settings {
    struct search_settings search;
    const char *const *site_filters;
    const GPtrArray *ignored; /* of struct finding: the failures to search past; may be NULL */
    bool keep_going;
    bool undisturbed_first; /* the first run has no interventions */
    struct arming *arming;  /* for every run; NULL to learn which sites matter */
    /* Called in a job's thread, one call at a time. Unless the hunt keeps going, the other jobs
     * have been told to stop. False ends the hunt with the error, except that after
     * ERROR_NEEDS_FRESH_RUNS it goes on without forking, and after ERROR_UNCONFIRMED as before. */
    bool (*on_failure)(const struct failed_run *failed, void *data, GError **error);
    void *data;
};

struct hunt;

/* `target` and `settings` must outlive the hunt. */
struct hunt *hunt_new(const struct target *target, const struct hunt_settings *settings,
                      GError **error);
void hunt_free(struct hunt *hunt);

/* Searches for `budget` more, building on what earlier calls learnt, and leaves no process running.
 * Without a budget in runs it also ends once more runs could only repeat the ones made. False if
 * jostle could not test, or was interrupted before it saw a failure. */
bool hunt_continue(struct hunt *hunt, struct budget budget, GError **error);

/* For a caller that shares its time among several hunts: makes one planned run on its own runner,
 * in the calling thread. `job` is below the settings' number of jobs, and is no other thread's
 * meanwhile. After ERROR_INTERRUPTED the hunt can go on. */
bool hunt_step(struct hunt *hunt, struct runner *runner, unsigned job, GError **error);

/* The caller of hunt_step has made all the runs that the user asked for. */
void hunt_had_its_runs(struct hunt *hunt);

/* Whether it has found a failure and need not keep going, or more runs would only repeat. */
bool hunt_is_over(struct hunt *hunt);

struct hunt_summary {
    uint64_t runs;
    uint64_t passed_runs;
    uint64_t ignored_runs; /* that failed in a way that the settings ignore */
    uint64_t schedules;    /* distinct ones */
    bool still_finding;    /* recent runs reached new orderings */
    bool nothing_to_reorder;
    uint32_t chances; /* a bit for each injector that had one */
};

struct hunt_summary hunt_summarize(const struct hunt *hunt);

/* How many runs failed with this cause. */
uint64_t hunt_times_seen(const struct hunt *hunt, uint64_t cause);

/* For a hunt that found nothing: false if the options asked for something that was never tested. */
bool hunt_check_tested(const struct hunt *hunt, GError **error);

/* Why the runs that passed show nothing, and what to try; NULL if they do show something. The text
 * is the hunt's, and holds until it continues. */
const char *hunt_doubt(const struct hunt *hunt);

/* How a run that the hunt repeated differed, if it did. The hunt owns it. */
const struct parting *hunt_parting(const struct hunt *hunt);

/* Says what the hunt exercised. */
void hunt_print_summary(const struct hunt *hunt);

#endif
