/* Shared memory that Node sends from one thread to another: a SharedArrayBuffer's, or
 * WebAssembly's. Every access to it is a point, whatever code makes it. Where that cannot be kept
 * up, the run leaves a doubt. For the thread that has the turn. */
#ifndef JOSTLE_NODE_MEMORY_H
#define JOSTLE_NODE_MEMORY_H

#include <jostle.h>

/* What a story calls a cell, however it is reached. An index would depend on the view. */
struct cell_name {
    char text[sizeof "byte 18446744073709551615 of shared memory"];
};

struct cell_name memory_cell_name(size_t offset);

/* From the injector's `start`. */
void memory_enlist(void);

/* A worker is about to run its first script, or has ended. */
void memory_count_worker(int change);

/* For a JOSTLE_CALL. */
void memory_before_call(const struct jostle_event *event);

#endif
