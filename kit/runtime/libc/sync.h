/* Wrappers of the pthread, C11 and semaphore calls. libc does the work, and blocks on futexes that
 * the runtime handles; a wrapper adds a preemption point on each side, and names the wait. */
#ifndef JOSTLE_SYNC_H
#define JOSTLE_SYNC_H

#include "runtime/core/state.h"

/* For a blocked thread of this process: the index of the thread that it waits for, or INDEX_NONE.
 */
uint32_t sync_holder(const struct thread_record *blocked);

/* Has an entered program's own functions lead to the wrappers. */
void sync_request_functions(void);

/* There, the routine of the thread that this one is creating; or 0. */
uintptr_t sync_take_start_routine(void);

#endif
