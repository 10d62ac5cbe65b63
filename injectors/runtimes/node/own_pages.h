/* Gives each SharedArrayBuffer pages of its own, so that they can be protected. Node would take its
 * bytes from the heap, among other things. */
#ifndef JOSTLE_NODE_OWN_PAGES_H
#define JOSTLE_NODE_OWN_PAGES_H

#include <stdbool.h>

/* From the injector's `start`. False if this release of Node does not allow it. */
bool own_pages_enlist(void);

/* Whether a store that starts here has them. V8 maps those that can grow, so they do too. */
bool own_pages_hold(const void *start);

#endif
