/* Gets from a long schedule to a short one in a single step. Mostly its last few interventions did
 * the harm, but they cannot simply be kept: without the others, each thread reaches their sites a
 * different number of times. So they are placed anew in the undisturbed run, one after the other.
 */
#ifndef JOSTLE_RETRACE_H
#define JOSTLE_RETRACE_H

#include "attempts.h"
#include "failing.h"

/* A simpler way to the failure than `from`, which the caller frees; or NULL. With `singly` it
 * tries only one intervention at a time. */
struct failing *retrace(struct attempts *attempts, const struct failure *failure,
                        const struct failing *from, bool singly);

#endif
