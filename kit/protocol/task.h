/* What the kernel says of a task, in /proc/PID/task/TID/stat. It uses no libc and allocates
 * nothing, so that the runtime and a keeper can both ask, from any thread. */
#ifndef JOSTLE_TASK_H
#define JOSTLE_TASK_H

#include "record.h"

#include <stdbool.h>
#include <stdint.h>

struct task {
    char state;        /* as ps(1) shows it; 'X' if the task has gone */
    bool had_children; /* for which it has waited */
    int32_t parent;
    uint32_t threads; /* that its process has now */
    int32_t status;   /* once it is dead, as wait(2) will give it */
    uint64_t cpu;     /* user and system time, in hundredths of a second */
};

struct task task_read(int32_t pid, int32_t tid);
/* The same from that file, when it is open already. */
struct task task_read_from(int fd);

bool task_descends(int32_t task, int32_t ancestor);

/* Fills in `free_threads` of a process that runs freely, unless that is known. The process may be
 * alive or dead, but tells nothing once its parent has waited for it. */
void task_count_free_threads(struct process_record *process);

static inline bool task_is_dead(struct task task)
{
    return task.state == 'Z' || task.state == 'X';
}

static inline bool task_is_stopped(struct task task)
{
    return task.state == 'T' || task.state == 't';
}

#endif
