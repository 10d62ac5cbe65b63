/* What follows from a store that stayed in its thread's store buffer. */
#ifndef JOSTLE_TELL_BUFFER_H
#define JOSTLE_TELL_BUFFER_H

#include "story.h"

/* Tells of the load that passed the store, of the thread that missed the store, and where the fence
 * belongs. Does nothing for any other intervention. */
void explain_buffered_store(struct story *story, const struct finding_intervention *fault);

#endif
