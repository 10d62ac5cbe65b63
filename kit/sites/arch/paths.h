/* Writes a patch's table of steps (protocol/patch.h), from which the runtime proves that it knows
 * every store between two sites. In doubt, a step is unknown. For one thread at a time. */
#ifndef JOSTLE_PATHS_H
#define JOSTLE_PATHS_H

#include "part.h"

/* One function, after its probes have been placed. */
struct path_function {
    struct flow *flow;
    GHashTable *callees; /* may be NULL */
    const struct listing *listing;
    const struct effects *effects; /* for each instruction */
    const bool *is_taken;          /* for each: the patch's first part has changed it */
    const struct probe *probes;
    size_t probe_count;
    bool has_frame_pointer;
};

/* Functions come in order of address. */
void paths_add(struct part *part, const struct path_function *function);

#endif
