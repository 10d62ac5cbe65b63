/* What a sanitizer has put in a module. */
#ifndef JOSTLE_SANITIZER_H
#define JOSTLE_SANITIZER_H

#include "flow.h"

/* The code of a sanitizer's runtime that is linked into this executable; empty if none is. */
struct address_range sanitizer_linked_runtime(const struct image *image);

/* The atomic operations that TSan builds call in place of instructions. NULL if the module has
 * none; otherwise the caller frees the table. */
GHashTable *sanitizer_atomics(const struct image *image);

/* Whether `instruction` calls one of them, and if so what it does. */
bool sanitizer_atomic_call(GHashTable *atomics, struct flow *flow,
                           const struct instruction *instruction, struct effects *effects);

/* Whether this is how ASan reaches its shadow memory. */
bool sanitizer_is_shadow(struct memory_operand operand);

#endif
