/* Answers the calls that a run's filter (call_filter.h) shows the keeper. The judge rules on each
 * as it would for the runtime. A call that must go to the run's copies is made here, on its behalf.
 */
#ifndef JOSTLE_SUPERVISOR_H
#define JOSTLE_SUPERVISOR_H

#include "protocol/shared.h"

#include <stdbool.h>

/* Takes one call from a listener that is ready. If the run must stop, that call is left waiting and
 * `shared->isolation.need` says why. Changes the keeper's working folder. */
void supervise(int listener, struct shared *shared, uint32_t guards);

#endif
