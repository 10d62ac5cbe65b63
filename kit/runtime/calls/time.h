/* Clocks and sleeps. */
#ifndef JOSTLE_CALLS_TIME_H
#define JOSTLE_CALLS_TIME_H

#include "runtime/core/clock.h"

/* Reads a clock for the target, which takes a little virtual time. With the turn. */
uint64_t time_read(struct thread *self, clockid_t clock);

#endif
