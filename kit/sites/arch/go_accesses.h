/* Which of a Go function's instructions become sites. For one thread at a time. */
#ifndef JOSTLE_GO_ACCESSES_H
#define JOSTLE_GO_ACCESSES_H

#include "flow.h"

/* Whether any could. */
bool go_function_has_sites(const struct go_table *table, const struct go_function *function);

/* `effects` has an entry for each instruction. This takes away the operations of those that are no
 * concern of the program's, and gives an inlined lock or unlock its own. It flags the instructions
 * at which Go's runtime must not find a goroutine stopped. */
void go_accesses_describe(const struct go_table *table, const struct go_function *function,
                          struct listing *listing, struct effects *effects);

#endif
