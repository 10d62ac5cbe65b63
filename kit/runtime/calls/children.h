/* Waiting for children. For the thread that has the turn. */
#ifndef JOSTLE_CHILDREN_H
#define JOSTLE_CHILDREN_H

#include "runtime/core/state.h"

struct cpu_times {
    uint64_t user, system;
};

static inline struct cpu_times own_cpu_time(const struct process *process)
{
    return (struct cpu_times){process->cpu_time - process->system_time, process->system_time};
}

/* The processor time of the children that a process has waited for, and of theirs. */
struct cpu_times children_cpu_time(const struct process *process);

/* Puts it in the place of what the kernel has written. */
struct rusage;
void cpu_time_show(struct cpu_times time, struct rusage *usage);

#endif
