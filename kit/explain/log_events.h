/* Gives a finding the events of its run, and the evidence what else is known of each. */
#ifndef JOSTLE_LOG_EVENTS_H
#define JOSTLE_LOG_EVENTS_H

#include "objects.h"

/* Of a long run it keeps the last events, those around the last interventions, and the writes that
 * the failing thread last read. If the log has lost the interventions, that takes one more run. */
void log_events_add(struct finding *finding, struct evidence *evidence, struct objects *objects,
                    const struct target *target, const struct run_result *result);

#endif
