/* What a sanitizer has put in a module. */
#ifndef JOSTLE_SANITIZER_H
#define JOSTLE_SANITIZER_H

#include "flow.h"

/* The code of a sanitizer's runtime that is linked into this executable; empty if none is. */
struct address_range sanitizer_linked_runtime(const struct image *image);

/* Whether this is how ASan reaches its shadow memory. */
bool sanitizer_is_shadow(struct memory_operand operand);

#endif
