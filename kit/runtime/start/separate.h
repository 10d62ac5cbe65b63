/* A dynamic glibc program may start a task with thread-local storage of its own making, which has
 * no room for the runtime's variables. The runtime then changes to a register of its own for them,
 * as in an entered program (see arch/thread_pointer.h), and that task uses its creator's. For the
 * thread that has the turn. */
#ifndef JOSTLE_SEPARATE_H
#define JOSTLE_SEPARATE_H

#include "runtime/core/state.h"

/* Whether that has happened in this process. */
extern HIDDEN bool storage_is_separate;

/* Before such a task is started. Ends the run if the change cannot be made. */
void separate_storage(struct thread *self);

#endif
