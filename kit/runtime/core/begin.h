/* The beginning of a run.
 *
 * Until a program first does something that two runs could not share, or that a choice could
 * affect, it has one thread and every run is the same. No event is logged before that moment,
 * which is where the run *begins*; so a run forked there and a fresh one give the same record. For
 * the thread that has the turn. */
#ifndef JOSTLE_BEGIN_H
#define JOSTLE_BEGIN_H

#include "state.h"

extern HIDDEN bool *run_begun; /* begin.c's own */

static inline bool run_has_begun(void)
{
    return *run_begun;
}

/* What this program did before the run began that matters for running it again. */
struct prelude {
    long last_descriptor; /* the highest that it opened */
    uintptr_t last_stack; /* the latest that it mapped, perhaps for its first thread */
    size_t last_stack_size;
    int owned_locks; /* held, and marked with the thread's kernel id */
};

extern HIDDEN struct prelude prelude;

static inline void prelude_note_descriptor(long fd)
{
    if (fd > prelude.last_descriptor)
        prelude.last_descriptor = fd;
}

void run_begin_now(struct thread *self);

/* Begins the run unless it has begun, or an injector is holding the beginning back. */
static inline void run_begin(struct thread *self)
{
    if (!run_has_begun())
        run_begin_now(self);
}

/* From now on something else may change this process's memory. Begins the run. */
void run_become_concurrent(struct thread *self);

#endif
