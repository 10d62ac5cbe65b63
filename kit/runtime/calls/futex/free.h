/* Futexes in free mode, where the kernel does the waiting. For the thread that has the lock. */
#ifndef JOSTLE_FUTEX_FREE_H
#define JOSTLE_FUTEX_FREE_H

#include "runtime/calls/table.h"

long futex_free_call(struct call *call);

#endif
