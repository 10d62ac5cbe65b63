/* The ends of threads and processes. A task hands on the turn as it goes, and its heir waits until
 * the kernel has finished with it, so that what it leaves behind (a closed pipe, a zombie, a robust
 * mutex) appears at the same point in every run. For the thread that has the turn. */
#ifndef JOSTLE_LIFETIME_H
#define JOSTLE_LIFETIME_H

#include "scheduler.h"

/* A new thread waits for its first turn. */
void lifetime_first_turn(struct thread *self);

__attribute__((noreturn)) void lifetime_exit_thread(struct thread *self, const struct step *step,
                                                    long status);

/* Takes the thread out of the scheduler's control for good, and out of the runtime. */
void lifetime_release_thread(struct thread *self);

/* This process is about to die: gives up the turn. The caller must not touch shared state again. */
void lifetime_end_process(struct thread *self);

/* Another member is dying: waits until it has, and tells those concerned. */
void lifetime_reap_process(struct thread *self, uint32_t process);

/* A member now runs a program that cannot be controlled. */
void lifetime_lose_process(uint32_t process);

/* A member has sent it SIGTSTP or the like. If a thread of it stops with the turn, the keeper
 * passes that on, and the process is then known to stay stopped until a member continues it. */
void lifetime_expect_stop(uint32_t process);

/* It is being stopped or continued: waits until it has been, and tells those concerned. */
void lifetime_set_stopped(struct thread *self, uint32_t process, bool stopped);

/* Has another member stop this one, and returns once it has been continued. False if there is no
 * other member to do it. */
bool lifetime_stop_self(struct thread *self);

/* The turn has come from `vacated`, which has ended or is to be stopped, or from which the keeper
 * took it. */
void lifetime_settle(struct thread *self, struct thread *vacated, bool rescued);

/* Notices the deaths of members that run freely. */
void lifetime_check_outsiders(struct thread *self);

bool lifetime_has_died(uint32_t process);

#endif
