/* Hands each saved schedule to the test that it was found in. */
#ifndef JOSTLE_SUITE_REGRESSIONS_H
#define JOSTLE_SUITE_REGRESSIONS_H

#include "model.h"

/* Fills in test->regressions from the findings in `folder`, and remarks on those that fit none. */
bool regressions_assign(struct suite *suite, const char *folder, GError **error);

#endif
