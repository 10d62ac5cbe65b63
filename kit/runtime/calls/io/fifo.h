/* Opening a FIFO, which waits for its other end. For the thread that has the turn. */
#ifndef JOSTLE_FIFO_H
#define JOSTLE_FIFO_H

#include "runtime/calls/table.h"

/* Whether the FIFO's other end may belong to a process outside the tree. */
bool fifo_is_outside(const char *path);

/* As openat. */
long fifo_open(struct call *call, long folder, const char *path, long flags);

#endif
