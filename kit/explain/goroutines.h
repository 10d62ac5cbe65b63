/* What a finding says of goroutines beyond what it says of any thread. For one thread at a time. */
#ifndef JOSTLE_EXPLAIN_GOROUTINES_H
#define JOSTLE_EXPLAIN_GOROUTINES_H

#include "code/locator.h"

/* Once the finding has its threads and their names: gives goroutines their `go` statements and
 * names, trims their stacks, and hides the threads of Go's runtime. */
void goroutines_describe(struct finding *finding, struct locator *locator,
                         const struct run_result *result);

#endif
