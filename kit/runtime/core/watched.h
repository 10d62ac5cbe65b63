/* Memory that an adapter watches, because code with no points shares it: see jostle_watch_memory.
 *
 * Its pages are kept inaccessible. An access faults, and is reported from the signal's handler. The
 * page is then opened for that one instruction, and closed in the trap that follows. For the
 * thread that has the turn. */
#ifndef JOSTLE_WATCHED_H
#define JOSTLE_WATCHED_H

#include <stdbool.h>
#include <stdint.h>

/* Whether touching `address` would fault, so that the runtime itself must not. */
bool watched_holds(uintptr_t address);

#endif
