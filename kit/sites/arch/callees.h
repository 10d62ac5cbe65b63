/* Calls that count as an access, since the callee has no sites of its own: a TSan build's atomic
 * operations, and the C library's functions for strings and blocks of memory. */
#ifndef JOSTLE_CALLEES_H
#define JOSTLE_CALLEES_H

#include "flow.h"

/* Those that the module can call. The caller frees the table. */
GHashTable *callees_find(const struct image *image);

/* If the listing's instruction at `index` calls one of them, says what it does in `effects[index]`.
 * The effects of the instructions before it must be known. */
void callees_describe(GHashTable *callees, struct flow *flow, const struct listing *listing,
                      size_t index, struct effects *effects);

/* Whether the instruction calls one of the C library's or a sanitizer's ways to abort. */
bool callees_never_return(GHashTable *callees, struct flow *flow,
                          const struct instruction *instruction);

#endif
