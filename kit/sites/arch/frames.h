/* Works out where a function that has no unwind tables keeps its return address, by following what
 * its instructions do to the stack pointer. That is how a system call inside musl is traced to the
 * line that called in. */
#ifndef JOSTLE_SITES_FRAMES_H
#define JOSTLE_SITES_FRAMES_H

#include "part.h"

/* Appends a struct patch_frame for each change, in all such functions of the flow. */
void frames_derive(struct flow *flow, struct buffer *frames);

#endif
