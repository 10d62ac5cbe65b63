/* Tells the story of a failure, from nothing but the finding's schedule, events and threads. */
#ifndef JOSTLE_EXPLAIN_H
#define JOSTLE_EXPLAIN_H

#include "finding/model.h"

/* Fills in `finding->story`, in the order in which things happened. */
void explain(struct finding *finding);

#endif
