/* What makes two failures the same bug. A cause is a hash of what failed and where, and of nothing
 * that another schedule would change. It groups failures, and never decides whether a run failed.
 * Any thread may call these functions. */
#ifndef JOSTLE_CAUSE_H
#define JOSTLE_CAUSE_H

#include "record/run.h"
#include "record/symptom.h"

/* What tells apart the failures of one kind and status. Any of it may be missing. */
struct evidence {
    GBytes *output;                 /* the target's; for a failed --check, that command's */
    const struct stack *exit_stack; /* of the thread that called exit */
    uint64_t words; /* a digest of an injector's reason, or of the lines that are a failure */
};

/* The failure of a run that ended with this kind and code, with only its coarse cause set. */
struct failure cause_coarse(const struct run_result *result, enum failure_kind kind, int code);

/* Appends to `failures` one struct failure for each cause that the evidence shows, and at least
 * one. Not for a livelock or a timeout. */
void causes_refine(GArray *failures, struct failure coarse, const struct evidence *evidence);

/* For a livelock or a timeout: the same, from where its threads are busy and where they wait. */
void causes_of_hang(GArray *failures, struct failure coarse, const struct run_result *result);

/* Whether a run that did not end was busy at this address, or waited there. */
bool cause_hangs_at(const struct run_result *result, uint64_t address);

/* Appends a failure for each child that crashed. */
void causes_of_children(GArray *failures, const struct run_result *result);

#endif
