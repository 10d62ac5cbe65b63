/* Ending a run, and recording stacks for its finding. For the thread that has the turn. */
#ifndef JOSTLE_ENDING_H
#define JOSTLE_ENDING_H

#include "state.h"

__attribute__((noreturn)) void run_end(struct thread *self, enum ending ending);

/* Ends the run because jostle cannot go on. The message gives the cause and the remedy. */
__attribute__((noreturn, format(printf, 1, 2))) void run_abandon(const char *format, ...);

/* Ends the run at once, recording nothing. Any task of the target may call it. */
__attribute__((noreturn)) void run_finish(enum ending ending);

/* Notes the calling thread, and where it is, as what identifies the failure. */
void run_blame(struct thread *self);

/* This thread's process is about to die of a signal, or to exit with a status other than 0. */
void run_crashed(struct thread *self, int signal);
void run_exiting(struct thread *self);

/* In a traced run, records the calling thread's stack and returns its index; else INDEX_NONE. */
uint32_t capture_stack(void);

/* Records all that a finding shows of the calling thread. */
void capture_thread(struct thread *self);

#endif
