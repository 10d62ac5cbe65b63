/* Tells a static executable's C and C++ libraries from its own code, so that a call is blamed on
 * the line that made it and memory sites go where they do in a dynamic build.
 *
 * It goes by symbols, and by the order of a link: the program's objects and libraries, then the
 * language's, then libc. Code in doubt counts as the program's own, and so keeps its sites. Without
 * symbols, all of it does. */
#ifndef JOSTLE_LINKED_LIBC_H
#define JOSTLE_LINKED_LIBC_H

#include "image.h"

/* Of struct address_range, sorted and apart; empty for any other module. The caller frees it. */
GArray *linked_libc_find(const struct image *image);

bool linked_libc_holds(const GArray *ranges, uint64_t address);

#endif
