/* Stacks for a finding. For the thread that has the turn. */
#ifndef JOSTLE_STACKS_H
#define JOSTLE_STACKS_H

#include "state.h"

/* Interventions may use only this many, so that there is room for the threads' last ones. */
enum { STACKS_FOR_INTERVENTIONS = MAX_STACKS / 2 };

/* In a run that has fewer than `limit` stacks, records the calling thread's and returns its
 * index; else INDEX_NONE. */
uint32_t stack_record(uint32_t limit);

/* The same for an intervention, if the run is traced. */
static inline uint32_t capture_stack(void)
{
    return shared->plan.traced ? stack_record(STACKS_FOR_INTERVENTIONS) : INDEX_NONE;
}

#endif
