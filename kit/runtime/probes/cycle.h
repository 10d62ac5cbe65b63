/* Shows that a run will never end, by seeing its state come round again. A long computation does
 * not do that: some counter, in a register, on a stack or in memory, keeps changing. For the thread
 * that has the turn. */
#ifndef JOSTLE_CYCLE_H
#define JOSTLE_CYCLE_H

#include "runtime/arch/hooks.h"
#include "runtime/core/state.h"

/* The thread is at `caller`, with these registers. Ends the run as a livelock if it has to. */
void cycle_look(struct thread *self, const struct caller *caller, const uint64_t *registers,
                size_t count);

/* The thread has made a system call, which may have read or changed what the kernel holds. */
void cycle_note_call(long number, uint32_t operation, long result);

#endif
