/* Running again in the same process, which costs a fraction of a fork.
 *
 * Every system call passes through the runtime, so it knows when a run has changed nothing in the
 * kernel that it cannot undo. Such a run, if it passes, does not exit: its memory is put back as it
 * was when the run began, its threads and their stacks are kept for the next, and it waits for the
 * runner. Any other run ends as usual, and the next is forked. The runner repeats a failure in a
 * new process before it believes it. For the thread that has the turn. */
#ifndef JOSTLE_REUSE_H
#define JOSTLE_REUSE_H

#include "runtime/calls/table.h"

/* In a process that has just been forked for a run. Returns false then, and true each time that
 * the process has been put back for another. */
bool reuse_start(void);

/* For a copy of a snapshot, whose descriptors and threads are snapshot/rewind.c's to see to: saves
 * its memory; on the store's stack, undoes its run, unless that fails; and says that it is over.
 * A large one saves nothing without `saves_much`, and its run is only watched. */
void reuse_start_copy(bool saves_much);
bool reuse_put_back(void);
void reuse_tell_runner(void);

/* Sees each call before its handler does. True if it has made the call, with `result` set. */
bool reuse_call(struct call *call, long *result);

/* The run has done something that cannot be undone. Any thread may call it. */
void reuse_spoil(void);

/* The run is exiting with status 0. Returns only if the process cannot be used again. */
void reuse_finish(struct thread *self);

/* Has a kept thread stand in for the one that a clone call would make. Returns its kernel id, or 0
 * if there is none. */
long reuse_adopt(const struct call *call, const struct thread *child);

/* Ends the calling thread, or keeps it for the next run, and then opens `gate` unless it is NULL.
 */
__attribute__((noreturn)) void reuse_exit_thread(const struct thread *self, uint32_t *gate,
                                                 long status);

/* The same, where the thread is not to be kept. */
__attribute__((noreturn)) void reuse_end_thread(uint32_t *gate, long status);

#endif
