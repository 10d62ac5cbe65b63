/* Waiting for children. For the thread that has the turn. */
#ifndef JOSTLE_CHILDREN_H
#define JOSTLE_CHILDREN_H

#include "runtime/core/state.h"

/* The processor time of the children that a process has waited for, and of theirs. */
uint64_t children_cpu_time(const struct process *process);

#endif
