/* A table of searches for known bugs: a row for each, with medians over seeds. BENCH_BASELINE and
 * BENCH_PEERS take turns with jostle, and each search starts from an empty cache. */
#ifndef JOSTLE_BENCH_TABLE_H
#define JOSTLE_BENCH_TABLE_H

#include "bench.h"

struct bug {
    const char *name;
    const char *options; /* of `jostle run` */
    const char *command;
};

struct table;

/* Prints the heading. */
struct table *table_start(void);

/* Searches, prints the row, and returns jostle's median seconds. */
double table_add(struct table *table, const struct bug *bug);

/* Prints the summary, and frees the table. Returns the geometric mean of jostle's seconds. */
double table_finish(struct table *table);

#endif
