/* Reads a run's log for what the strategies steer by: pairs of operations that could have come in
 * the other order, and features that tell one behaviour from another. The work is linear in the
 * log, and the memory is bounded. An analyser belongs to one job. */
#ifndef JOSTLE_ANALYSIS_H
#define JOSTLE_ANALYSIS_H

#include "record/run.h"

enum { ANALYSIS_LOG_CAPACITY = 1 << 17 };

#define NOWHERE ((struct place){.site = SITE_NONE})

/* Where an event of the run happened; NOWHERE for NULL. */
static inline struct place run_place(const struct run_result *result, const struct event *event)
{
    if (!event)
        return NOWHERE;
    const struct visit *visit = &result->visits[event->visit];
    return (struct place){visit->site, result->threads[visit->thread].id, event->occurrence};
}

/* The place of the event before `step`; NOWHERE if the log does not have it. */
static inline struct place run_place_before(const struct run_result *result, uint64_t step)
{
    const bool logged = step > run_first_step(result) && step <= result->totals.steps;
    return run_place(result, logged ? run_event(result, step - 1) : NULL);
}

/* Where to stop a thread so that its event at `step` waits: there, or for a passing action at the
 * thread's point before it. */
static inline uint64_t run_stop_for(const struct run_result *result, uint64_t step)
{
    const struct event *event = run_event(result, step);
    for (; event && site_is_passing(result->visits[event->visit].site) &&
           step > run_first_step(result);
         step--) {
        const uint32_t thread = result->visits[event->visit].thread;
        event = run_event(result, step - 1);
        if (!event || result->visits[event->visit].thread != thread)
            break;
    }
    return step;
}

/* From the most to the least likely to matter. */
enum conflict_grade {
    GRADE_BARE,    /* nothing but luck ordered a read and a write of memory */
    GRADE_DATA,    /* the same, under a common lock or on a synchronising object */
    GRADE_RACE,    /* the same for two writes, or two operations on a lock or descriptor */
    GRADE_ORDERED, /* synchronisation ordered them, but might not in another run */
};

/* One occasion on which the two sites of a conflict met. */
struct meeting {
    struct place hold;  /* where to stop the earlier thread: outside any lock that both take */
    struct place until; /* the later operation, or SITE_NONE for all that the others have left */
    uint64_t step;      /* of `hold` */
};

struct conflict {
    site_key earlier;
    site_key later;
    enum conflict_grade grade;
    bool frees; /* the later operation does */
    struct meeting first;
    struct meeting last;
};

/* An edge says which site last wrote the memory that a site touches, and whether another thread
 * did. A feature is one edge, or two that come in a row in one thread. */
struct feature {
    uint64_t hash;
    uint64_t step; /* the first at which the run showed it */
};

/* Holds until the analyser's next use. */
struct analysis {
    const struct conflict *conflicts; /* one for each pair of sites */
    uint32_t conflict_count;
    const struct feature *features;
    uint32_t feature_count;
    struct site_set logged; /* of loads and stores */
    struct site_set shared; /* of the sites in conflicts, even those for which there was no room */
    uint64_t ordering;      /* equal for runs in which each operation saw the same write */
};

struct analyser;

struct analyser *analyser_new(void);
void analyser_free(struct analyser *analyser);

/* Two operations that conflict, as steps of the run. */
struct conflict_steps {
    uint64_t hold; /* as in struct meeting */
    uint64_t earlier;
    uint64_t later;
    enum conflict_grade grade;
};

/* From now on, `listener` hears of each occasion of each conflict, and not only the two that the
 * analysis keeps. */
typedef void conflict_listener(void *context, const struct conflict_steps *conflict);
void analyser_listen(struct analyser *analyser, conflict_listener *listener, void *context);

const struct analysis *analyse(struct analyser *analyser, const struct run_result *result);

#endif
