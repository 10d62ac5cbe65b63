/* A trial of the gate with two real waiters, which see no process outside the trial. */
#ifndef LOAD_GATE_TRIAL_H
#define LOAD_GATE_TRIAL_H

#include "gate.h"

/*
 * Returns NULL when both commands ran, one after the other, or else what went wrong. Every
 * duration is divided by SPEED. Call it on the main thread; it leaves no child behind.
 */
const char *trial_run(enum variant variant, int64_t speed);

/* Judges a log of '+' for each start of a command and '-' for each end, in the same way. */
const char *trial_fault(const char *log);

#endif
