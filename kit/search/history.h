/* The schedule of a past run, kept so that a later plan can start the same way and then branch.
 * Counted references; the caller serialises all calls. */
#ifndef JOSTLE_HISTORY_H
#define JOSTLE_HISTORY_H

#include "strategy.h"

struct history;

/* NULL if the schedule is too long to keep. The other functions take NULL as an empty one. */
struct history *history_new(const struct run_result *result);

/* Keeps the start of a schedule of any length. `*reach` is the last step that it can repeat. */
struct history *history_new_start(const struct run_result *result, uint64_t *reach);

struct history *history_ref(struct history *history);
void history_unref(struct history *history);

/* Adds to the draft what makes a run repeat this one until `step`, and all of its faults. */
void history_replay(const struct history *history, uint64_t step, struct draft *draft);

/* The same, and after `step` what keeps the other threads in this run's order while `held` waits.
 */
void history_replay_around(const struct history *history, uint64_t step, uint32_t held,
                           struct draft *draft);

#endif
