/* Preemption points at instructions, and telling a spin from work. For the turn's holder. */
#ifndef JOSTLE_ACCESS_H
#define JOSTLE_ACCESS_H

#include "runtime/arch/hooks.h"
#include "state.h"

/* An intervention is about to stop the calling thread at its current point. */
void access_interrupt(struct thread *self);

/* The parts of on_access, for code with hooks of its own: whether the thread has had the first of
 * an atomic's two points at `pc`; making a site's next hits no points; and the point itself. */
bool access_awaits_end(const struct thread *self, uintptr_t pc);
void access_pass_over(struct countdown *countdown, uint32_t hits);
void access_perform(struct thread *self, const struct access_frame *frame, struct step *step);

/* Another thread is about to run in this process: thinned sites become preemption points again. */
void access_resume(void);

/* A module is about to be unmapped. */
void access_forget(void);

/* The thread has looked at something and found it as it was; `key` says what. If it does nothing
 * else, it is spinning and gives way. `cost` is one look's real nanoseconds. */
void spin_look(struct thread *self, uint64_t key, uint64_t cost);

/* The thread has changed something that a spinner may be waiting for. */
void spin_progress(struct thread *self);

#endif
