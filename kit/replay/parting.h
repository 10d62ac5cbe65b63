/* Tells the user that two runs of one schedule differed, and where. */
#ifndef JOSTLE_PARTING_H
#define JOSTLE_PARTING_H

#include "hunt/repeat.h"

/* Says nothing if they did not. */
void parting_print(const struct parting *parting);

#endif
