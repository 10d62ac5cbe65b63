/* Goes through a fixed set of choices one at a time. Every row has its first occurrence tried
 * before any has its second, so a hot site does not keep the others waiting. */
#ifndef JOSTLE_ROTA_H
#define JOSTLE_ROTA_H

#include "record/run.h"

/* Starts zeroed. */
struct rota {
    GArray *rows; /* those with occurrences left */
    guint row;
    guint kept; /* rows before `row` that go on to the next occurrence, moved to the front */
    uint32_t occurrences_done;
    uint32_t values_done;
};

/* Adds every occurrence of a visit, each with the values from 1 to `values`. */
void rota_add(struct rota *rota, const struct run_result *result, const struct visit *visit,
              uint32_t values);
bool rota_is_empty(const struct rota *rota);

/* The rota must not be empty. */
struct place rota_next(struct rota *rota, uint32_t *value);
void rota_clear(struct rota *rota);

#endif
