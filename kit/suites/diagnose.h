/* Tells a race from a test that assumes timing, and from one that always fails. That only labels a
 * failure; it never decides whether there is one. */
#ifndef JOSTLE_DIAGNOSE_H
#define JOSTLE_DIAGNOSE_H

#include "workbench.h"

/* Makes a few more runs of the test. `has_passed` is whether any run of it has. */
enum diagnosis diagnose(struct workbench *bench, const struct test *test,
                        const struct finding *finding, bool has_passed);

#endif
