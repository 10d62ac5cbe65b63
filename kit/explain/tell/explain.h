/* Tells the story of a failure. It runs nothing, and says only what the finding and the evidence
 * show. */
#ifndef JOSTLE_EXPLAIN_H
#define JOSTLE_EXPLAIN_H

#include "explain/evidence/evidence.h"

/* Fills in the finding's story, diagnosis and contrast. `evidence` may be NULL. After the
 * pair that decides the failure, the story goes in the order in which things happened. */
void explain(struct finding *finding, struct evidence *evidence);

#endif
