/* What happens to freed memory. By default glibc reuses it at once, which shows ABA. By a choice
 * made once in each program it is instead poisoned and held back, which shows a use after free.
 * Any other allocator is left alone. */
#ifndef JOSTLE_HEAP_H
#define JOSTLE_HEAP_H

#include "runtime/core/state.h"

/* Does the looking up that heap_choose would, so that forked runs need not each do it. */
void heap_prepare(void);

/* The program is starting a thread at `site`. For the thread that has the turn. */
void heap_choose(struct thread *self, site_key site);

#endif
