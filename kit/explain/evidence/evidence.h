/* What is known of a failure beyond what its finding saves: the details of its run, and what other
 * runs showed. It lasts only while the story is told, and owns all that it points to. */
#ifndef JOSTLE_EVIDENCE_H
#define JOSTLE_EVIDENCE_H

#include "blocks.h"
#include "script_acts.h"

struct event_facts {
    struct happening happening;
    const struct block_life *block; /* that holds its object, or NULL */
};

/* One of the two operations in a race. Only a moment of the contrast can be a script's act. */
struct race_side {
    struct happening happening;
    uint32_t thread;
    uint32_t location;
    const struct finding_event *event;
    const struct script_act *act;
    bool unreached; /* the failing run ends without it, so it is in none of that run's lists */
};

/* In the failing run `earlier` comes first. In a run that passes, `later` does. */
struct race {
    struct race_side earlier;
    struct race_side later;
    bool needs_long_hold; /* it passes only if `earlier` also waits for what follows `later` */
};

/* The write whose value `read` gets, at a site that is no point in the failing run. */
struct unwatched_write {
    const struct finding_event *read; /* NULL if there is none */
    struct finding_event write;
    uint64_t step; /* the failing run's last before it */
    /* Where the read is no point either, `read` points to this. */
    struct finding_event unlogged_read;
    uint64_t read_step;
};

struct evidence {
    struct locator *locator;
    struct callers *callers;
    struct blocks *blocks;
    struct script *script;
    bool has_interpreter; /* even if the run, not being detailed, has no script */
    GArray *facts;        /* of struct event_facts, one for each of the finding's events */

    /* The nearest run that passes, or NULL; and the intervention that it lacks, or INDEX_NONE. */
    struct order *nearest;
    uint32_t left_out;

    /* Of struct race, the one that says most first. If `flipped`, each was put to the test: with
     * only its earlier side held back, the run passed. If not, there is at most one, which merely
     * comes the other way round in the nearest run. */
    GArray *races;
    bool flipped;
    struct order *passing; /* the run with the first race flipped, or NULL */

    struct unwatched_write unwatched;

    GPtrArray *unreached;          /* events that races point to */
    struct callers *other_callers; /* of the nearest run, for a script's; may be NULL */
};

/* `result` may be NULL, for evidence of nothing. The finding must outlive it. */
struct evidence *evidence_new(struct finding *finding, const struct run_result *result);
void evidence_free(struct evidence *evidence);

/* Empty for an event that has none. */
const struct event_facts *evidence_facts(const struct evidence *evidence,
                                         const struct finding *finding,
                                         const struct finding_event *event);

/* Whether the event touches what one of the races is about. */
bool evidence_concerns(const struct evidence *evidence, const struct finding_event *event);

/* The first event that uses a block after it was freed, or NULL. */
const struct finding_event *evidence_use_after_free(const struct evidence *evidence,
                                                    const struct finding *finding);

#endif
