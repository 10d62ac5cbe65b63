/* Ending a run, and recording stacks for its finding. For the thread that has the turn. */
#ifndef JOSTLE_ENDING_H
#define JOSTLE_ENDING_H

#include "stacks.h"

__attribute__((noreturn)) void run_end(struct thread *self, enum ending ending);

/* Notes the calling thread, and where it is, as what identifies the failure. */
void run_blame(struct thread *self);

/* This thread's process is about to die of a signal, or to exit with a status other than 0. */
void run_crashed(struct thread *self, int signal);
void run_exiting(struct thread *self);

/* Records all that a finding shows of the calling thread. */
void capture_thread(struct thread *self);

#endif
