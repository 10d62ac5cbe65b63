/* What the first part of a patch needs for a Go program: where to hook its runtime, and the tables
 * by which the runtime of jostle reads its stacks and structs. For one thread at a time. */
#ifndef JOSTLE_GO_PROGRAM_H
#define JOSTLE_GO_PROGRAM_H

#include "part.h"

struct go_probe {
    uint32_t address;
    uint8_t hook;
    uint8_t operation;
};

/* Fills the layout tables, and appends to `probes` (struct go_probe). If the runtime is not one
 * that jostle understands, those are only the hooks that any Go program needs. */
void go_program_read(const struct go_table *table, struct flow *flow,
                     struct buffer layout[LAYOUT_TABLES], GArray *probes);

/* A hook did not fit, so that goroutines cannot be followed after all. */
void go_program_give_up(struct buffer layout[LAYOUT_TABLES]);

#endif
