/* Decides what each run tries. All jobs share one search, from their own threads. With one job,
 * its plans follow from the seed and the runs' records alone, never from timing or addresses. */
#ifndef JOSTLE_SEARCH_H
#define JOSTLE_SEARCH_H

#include "runner/runner.h"

struct search_settings {
    uint64_t seed;
    unsigned jobs;
    unsigned shard; /* from 0 */
    unsigned shards;
    const char *const *strategies; /* names to use, for an ablation; NULL for all */
    uint32_t sweep_injectors;      /* a bit for each injector whose choices are tried one by one */
    uint32_t buffering_injectors;  /* the same, for `store-buffer`, which only one strategy aims */
    uint32_t delaying_injectors;   /* the same, for those whose values are milliseconds of delay */
    uint32_t named_injectors;      /* the same, for those that the user asked for by name */
    bool has_all_injectors;        /* the user asked for `all` */
    const GArray *near;            /* a schedule to search around first, or NULL; copied */
};

struct search_summary {
    uint64_t distinct_schedules; /* may be an estimate; memory stays constant */
    bool still_finding;          /* recent runs reached new orderings */
    bool swept;                  /* every choice of the sweeping injectors has been tried */
};

struct search;

/* The settings' `delaying_injectors` for this target. */
uint32_t search_delaying_injectors(const struct target *target);

struct search *search_new(const struct search_settings *settings, GError **error);
void search_free(struct search *search);

/* Sets the plan's interventions, count, picker and log_capacity. The interventions are the
 * search's, and hold until that job's next call. */
void search_plan(struct search *search, unsigned job, struct run_plan *plan);

/* The result of the job's latest plan, be it a pass or a failure. */
void search_learn(struct search *search, unsigned job, const struct run_result *result);

void search_summarize(struct search *search, struct search_summary *summary);

#endif
