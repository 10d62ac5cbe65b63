/* Extra time for a thread that is shown to be waiting for the clock, so that its wait takes a few
 * rounds and not thousands. No leap passes a deadline. For the thread that has the turn. */
#ifndef JOSTLE_LEAP_H
#define JOSTLE_LEAP_H

#include "runtime/core/state.h"

/* The nanoseconds to add at this read of the clock. `rounds` is how often the thread has spun and
 * read the clock in turn, in this wait. */
uint64_t leap_for_read(struct thread *self, uint32_t rounds);

#endif
