/* A runtime such as the JVM has threads, locks and timers for its own upkeep, by the dozen. They
 * are scheduled like any others, but they are kept out of the log and the choices, and a timer that
 * only leads to the next does not hide a deadlock. See jostle_set_duty. For the turn's holder. */
#ifndef JOSTLE_HOUSEKEEPING_H
#define JOSTLE_HOUSEKEEPING_H

#include "runtime/core/state.h"

#include <jostle.h>

void housekeeping_set_duty(struct thread *self, enum jostle_duty duty);

/* When all threads wait: the deadline to jump to, given the `first` of all. Once upkeep alone has
 * gone on for long, its timers are late until the application has done something again. */
uint64_t housekeeping_deadline(uint64_t first);

#endif
