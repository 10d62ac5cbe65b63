/* flock, and the locks of fcntl. */
#ifndef JOSTLE_FILE_LOCK_H
#define JOSTLE_FILE_LOCK_H

#include "runtime/calls/table.h"

/* Handles a lock call. `operation` is the form of its second argument that does not wait. */
long file_lock(struct call *call, long operation, bool waits);

#endif
