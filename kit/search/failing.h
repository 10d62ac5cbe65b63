/* A schedule that has given the failure that is being shrunk, and what its run's log said about
 * each intervention. Read-only once made, so any thread may read it. */
#ifndef JOSTLE_FAILING_H
#define JOSTLE_FAILING_H

#include "record/analysis.h"

/* Sites may be SITE_NONE. */
struct context {
    struct place before;  /* the last event before the intervention */
    struct place during;  /* the last event of another thread before its own went on */
    uint64_t resumed;     /* the step at which its own did, or UINT64_MAX */
    uint32_t visits_left; /* by its thread to its site */
    bool is_raced; /* meanwhile another thread did something that conflicts with what it did next */
};

struct failing {
    GArray *schedule;         /* of struct intervention */
    struct context *contexts; /* one for each */
    uint32_t last_thread;     /* id of the thread that ran last */
    bool has_actions;         /* its run had a language's own */
};

/* NULL unless `result`, which may be NULL, shows `failure` with a simpler schedule than `rival`,
 * which may be NULL too. The caller frees it. */
struct failing *failing_new(const struct run_result *result, const struct failure *failure,
                            const GArray *rival);
void failing_free(void *failing);

/* Shorter, or as long and easier to read. */
bool schedule_is_simpler(const GArray *schedule, const GArray *other);

static inline struct intervention *schedule_entry(const GArray *schedule, guint index)
{
    return &g_array_index(schedule, struct intervention, index);
}

static inline struct intervention hold_at(struct place at, struct place until)
{
    return (struct intervention){at, until, ACTION_HOLD, 0};
}

/* Whether a hold could take this one's place. */
static inline bool can_hold(const struct intervention *intervention)
{
    return intervention->action != ACTION_VALUE &&
           site_aspect(intervention->at.site) != ASPECT_BLOCK;
}

#endif
