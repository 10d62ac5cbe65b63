/* The search loop: runs the target on every job until it fails or the budget ends. */
#ifndef JOSTLE_HUNT_H
#define JOSTLE_HUNT_H

#include "search.h"

/* A run that failed, of a cause not seen before. */
struct sighting {
    struct runner *runner; /* whose latest run it was */
    const struct run_result *result;
    uint64_t runs;
    double seconds;
    unsigned job;
    bool fresh_only; /* the target does not behave the same when it is forked */
};

struct hunt_settings {
    struct search_settings search;
    uint64_t time; /* nanoseconds; 0 for no limit */
    uint64_t runs; /* 0 for no limit */
    const char *const *site_filters;
    const GArray *ignored; /* of uint64_t: causes to search past; may be NULL */
    bool keep_going;
    /* Called in a job's thread, one call at a time. Unless the hunt keeps going, the other jobs
     * have been told to stop. False ends the hunt with the error, except that after
     * ERROR_NEEDS_FRESH_RUNS it goes on without forking. */
    bool (*on_failure)(const struct sighting *sighting, void *data, GError **error);
    void *data;
};

bool hunt_ignores(const struct hunt_settings *settings, uint64_t cause);

struct hunt;

/* NULL if jostle could not test, or was interrupted before it saw a failure. */
struct hunt *hunt_run(const struct target *target, const struct hunt_settings *settings,
                      GError **error);
void hunt_free(struct hunt *hunt);

typedef struct hunt hunt_t; /* for g_autoptr */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(hunt_t, hunt_free)

uint64_t hunt_runs(const struct hunt *hunt);
double hunt_seconds(const struct hunt *hunt);

/* How many runs failed with this cause. */
uint64_t hunt_times_seen(const struct hunt *hunt, uint64_t cause);

/* Says what the hunt exercised. */
void hunt_print_summary(const struct hunt *hunt);

/* How much greater than a run's own is the limit under which a livelock must persist. */
enum { LIVELOCK_MARGIN = 16 };

#endif
