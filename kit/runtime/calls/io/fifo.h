/* Opening a FIFO, which waits for its other end. For the thread that has the turn. */
#ifndef JOSTLE_FIFO_H
#define JOSTLE_FIFO_H

#include "descriptor.h"

/* Notes what kind of pipe has just been opened as `path`. */
void fifo_opened(const struct descriptor *pipe, const char *path);

/* Makes a call that opens `path`, which `status` shows to be a FIFO. */
struct stat;
long fifo_open(struct call *call, const char *path, long flags, const struct stat *status);

#endif
