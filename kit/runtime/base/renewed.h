/* A run that resumes from a snapshot has new threads, pipes and sockets, and some new files, while
 * the target's memory and the runtime's tables hold the numbers of the old ones. These translate.
 * The old threads still exist, in the snapshot, so no new one has the id of any. Any thread may
 * call them, and in other runs they change nothing. */
#ifndef JOSTLE_RENEWED_H
#define JOSTLE_RENEWED_H

#include "segment.h"

static inline bool run_is_resumed(void)
{
    return shared->control.snapshot == SNAPSHOT_RESUMED;
}

/* From a thread's or a process's kernel id in the snapshot to that in this run, and back. A
 * negative id is a group's. Each leaves any other id alone. */
int32_t renewed_id_now(int32_t id);
int32_t renewed_id_before(int32_t id);

void renewed_find_file(uint64_t *device, uint64_t *inode);

/* Gives a file the numbers that it had in the snapshot. */
static inline void renewed_file_before(uint64_t *device, uint64_t *inode)
{
    if (run_is_resumed())
        renewed_find_file(device, inode);
}

/* The snapshot's entry for the process with this index in the run's record, or NULL. */
struct frozen_process *renewed_process(uint32_t index);

/* A process that was forked from a template has that for its parent, and its own parent has a
 * proxy for it (snapshot/family.c). These correct the result of getppid, and give the child to
 * wait for in the place of one with this id. */
int32_t renewed_parent(int32_t parent);
int32_t renewed_proxy(int32_t child);

/* The process has died. True if it has a proxy, which has its place from now on. */
bool renewed_pass_to_proxy(uint32_t index);

/* The target is doing something that would show it its new ids. If it has any, this ends the run,
 * and the runner makes it again without the snapshot. `because` completes "because the target". */
void renewed_ids_show(const char *because, const char *detail);

#endif
