/* Whether a thread's own state has moved on between two visits to an instruction, which tells a
 * computation from a wait. The answer steers a run, so it must come from the target's doing alone:
 * not from how jostle was compiled, nor from where anything lies in memory. For the thread that has
 * the turn, about itself. */
#ifndef JOSTLE_CHANGES_H
#define JOSTLE_CHANGES_H

#include "runtime/arch/hooks.h"

/* What was seen the last time. All zero at first. */
struct glance {
    uint32_t registers[SAVED_REGISTERS]; /* digests */
    uint64_t stack;                      /* a hash */
    uint64_t residue_mark;
};

/* How many registers have changed since the last call with `glance`. If none has, the stack counts
 * as one, and so does not knowing yet. */
unsigned changes_since(struct glance *glance, const struct access_frame *frame);

#endif
