/* Finds the functions that neither unwind tables nor symbols show, by reading the code. musl is
 * built without unwind tables, so once it is stripped nothing else leads to its system calls. */
#ifndef JOSTLE_DISCOVER_H
#define JOSTLE_DISCOVER_H

#include "flow.h"

/* Adds them to the flow's index of functions, and says whether there were any. Two that nothing
 * calls by name may be taken for one, so such a flow must be completed before it is trusted. */
bool discover_functions(struct flow *flow);

#endif
