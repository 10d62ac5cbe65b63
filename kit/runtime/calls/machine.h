/* The machine as the target sees it: its processors, its random bytes, and its memory. */
#ifndef JOSTLE_MACHINE_H
#define JOSTLE_MACHINE_H

#include "runtime/core/state.h"

/* Fills a buffer from the thread's own stream, which is the same in every run. */
void machine_random(struct thread *self, void *buffer, size_t size);

/* The virtual processor that the thread is on. */
uint32_t machine_cpu(const struct thread *thread);

/* Ends the run as an error if this ptrace request starts tracing. A tracer would stop the thread
 * that has the turn, and then need the turn to resume it. */
void machine_refuse_tracing(long request);

#endif
