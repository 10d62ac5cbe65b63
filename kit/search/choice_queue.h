/* Goes through a fixed set of choices one at a time. A row is one thread's visits to one site.
 * Every row has its first occurrence tried before any has its second, so a hot site does not keep
 * the others waiting. */
#ifndef JOSTLE_CHOICE_QUEUE_H
#define JOSTLE_CHOICE_QUEUE_H

#include "record/run.h"

/* Starts zeroed. */
struct choice_queue {
    GArray *rows; /* those with occurrences left */
    guint row;
    guint kept; /* rows before `row` that go on to the next occurrence, moved to the front */
    uint32_t occurrences_done;
    uint32_t values_done;
};

/* Adds every occurrence of a visit, each with the values from 1 to `values`. */
void choice_queue_add(struct choice_queue *queue, const struct run_result *result,
                      const struct visit *visit, uint32_t values);
bool choice_queue_is_empty(const struct choice_queue *queue);

/* The queue must not be empty. */
struct place choice_queue_next(struct choice_queue *queue, uint32_t *value);
void choice_queue_clear(struct choice_queue *queue);

#endif
