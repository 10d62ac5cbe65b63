/* Whom a thread that is blocked on a lock waits for. glibc's locks name their owner. A script's,
 * Go's, musl's and one that readers hold do not, so the run's log has to show it. */
#ifndef JOSTLE_LOCK_HOLDERS_H
#define JOSTLE_LOCK_HOLDERS_H

#include "record/run.h"

/* The index of the thread that holds the lock, or of the writer behind which a reader queues.
 * INDEX_NONE if that is not known. For any other wait, what the record says. */
uint32_t lock_holder_for(const struct run_result *result, const struct thread_record *waiter);

#endif
