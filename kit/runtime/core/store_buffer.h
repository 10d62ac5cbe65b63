/* The `store-buffer` injector: a store reaches other threads late, exactly as x86-TSO allows
 * (Sewell and others, CACM 2010).
 *
 * The thread really makes the chosen store, and goes on. It now has a preemption point after each
 * load. If it stops at one, the old bytes of that store and of all its later ones are put back
 * while the others run, and the new ones are written again before it goes on. That is a legal
 * history only if every store on the way is known, and nothing on the way would have drained the
 * buffer. So the way from each site to the next must be proved clear, and otherwise the stores
 * simply stay visible.
 *
 * For the thread that has the turn. */
#ifndef JOSTLE_STORE_BUFFER_H
#define JOSTLE_STORE_BUFFER_H

#include "runtime/arch/hooks.h"
#include "state.h"

/* The thread is about to leave the runtime for the instruction whose point was `point`. These two
 * return true if it has stores in its buffer, and so must stop at the very next site, however hot
 * that is. */
bool store_buffer_before(struct thread *self, const struct access_frame *frame,
                         const struct visit *point);

/* It has made a load that store_buffer_before asked it to come back from. */
bool store_buffer_after_load(struct thread *self, const struct access_frame *frame,
                             struct step *step);

/* It is about to make a system call, which may drain every thread's buffer. */
void store_buffer_before_call(struct thread *self, long number, const struct caller *caller);

#endif
