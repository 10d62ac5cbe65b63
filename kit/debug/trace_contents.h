/* Whether a recording may be published. It cannot be edited, since it replays only with every byte
 * that the run read, so one that holds too much is left out whole. For the main thread. */
#ifndef JOSTLE_TRACE_CONTENTS_H
#define JOSTLE_TRACE_CONTENTS_H

#include "recording.h"

/* Each allows those before it too. */
enum trace_may_hold { TRACE_PROGRAMS_AND_DATA, TRACE_SOURCE, TRACE_ANYTHING };

/* False if it holds more, with a clause that names what, and the option that allows it. */
bool trace_check_contents(const struct finding *finding, const struct recording *recording,
                          enum trace_may_hold allowed, GError **error);

#endif
