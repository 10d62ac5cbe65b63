/* Reads a run's log for what the strategies steer by: pairs of operations that could have come in
 * the other order, and features that tell one behaviour from another. The work is linear in the
 * log, and the memory is bounded. An analyser belongs to one job. */
#ifndef JOSTLE_ANALYSIS_H
#define JOSTLE_ANALYSIS_H

#include "record/meeting.h"

enum { ANALYSIS_LOG_CAPACITY = 1 << 17 };

/* From the most to the least likely to matter. */
enum conflict_grade {
    GRADE_BARE,    /* nothing but luck ordered a read and a write of memory */
    GRADE_DATA,    /* the same, under a common lock or on a synchronising object */
    GRADE_RACE,    /* the same for two writes, or two operations on a lock or descriptor */
    GRADE_TIMED,   /* every thread waited for the clock in between, so only a delay reverses them */
    GRADE_ORDERED, /* synchronisation ordered them, but might not in another run */
};

struct conflict {
    site_key earlier;
    site_key later;
    enum conflict_grade grade;
    bool reads;        /* the earlier operation only does */
    bool closes_cycle; /* each takes a lock that the other has in hand */
    bool frees;        /* the later operation does */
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
