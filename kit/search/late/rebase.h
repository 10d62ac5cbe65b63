/* Lets a search treat what follows a prefix as a whole run, in which occurrences count from 1. For
 * one thread at a time. */
#ifndef JOSTLE_REBASE_H
#define JOSTLE_REBASE_H

#include "record/prefix.h"

struct rebaser;

struct rebaser *rebaser_new(void);
void rebaser_free(struct rebaser *rebaser);

/* Gives the search's plan the run's true occurrences. They hold until the next call. */
void rebase_plan(struct rebaser *rebaser, const struct prefix *prefix, struct run_plan *plan);

/* A run that started with the prefix, as the search is to see it. It holds until the next call, and
 * no longer than `result`. */
const struct run_result *rebase_result(struct rebaser *rebaser, const struct prefix *prefix,
                                       const struct run_result *result);

#endif
