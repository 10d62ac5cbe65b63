/* Stopping a run in its middle, so that later runs can start there; see protocol/snapshot.h.
 *
 * Every thread but one is parked at a place that the runtime knows. So each notes its registers,
 * and a fork of its process can start it again on its old stack. The keeper sees to the rest: the
 * shared memory, the descriptors and the files. For the thread that has the turn. */
#ifndef JOSTLE_SNAPSHOT_H
#define JOSTLE_SNAPSHOT_H

#include "runtime/core/state.h"

static inline bool snapshot_is_wanted(void)
{
    return shared->control.snapshot == SNAPSHOT_WANTED;
}

/* The places at which a snapshot may be taken: where the run begins, and at any choice. If one is
 * wanted here and can be taken, these return once in each run that resumes from it; the second
 * then returns true. */
void snapshot_at_beginning(struct thread *self);
bool snapshot_at_choice(struct thread *self, const struct visit *visit);

/* The same for a test runner that has loaded its tests, and has put the run's plan aside. True in
 * a run that resumes, whose own plan is then in its place. */
bool snapshot_after_loading(struct thread *self);

/* For a parked thread that has been woken with TURN_TO_FREEZE. It returns with its gate closed. */
void snapshot_freeze_thread(struct thread *self);

/* In a run that has resumed, these take the places of reuse_finish and reuse_exit_thread. The
 * second serves any other run too. */
void rewind_finish(struct thread *self);
__attribute__((noreturn)) void rewind_exit_thread(const struct thread *self, uint32_t *gate,
                                                  long status);

#endif
