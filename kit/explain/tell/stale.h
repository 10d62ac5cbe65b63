/* Tells of a thread that goes on using a pointer after another has replaced it. */
#ifndef JOSTLE_STALE_H
#define JOSTLE_STALE_H

#include "story.h"

/* Looks at the last few times that a thread was stopped, and tells of the latest such use. */
void explain_stale_pointer(struct story *story);

#endif
