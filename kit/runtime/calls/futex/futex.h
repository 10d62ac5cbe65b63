/* Futexes, on which all of libc's waiting rests. For the thread that has the turn. */
#ifndef JOSTLE_FUTEX_H
#define JOSTLE_FUTEX_H

#include "runtime/core/wait.h"

/* For a spin on `word`: blocks until it is woken, or is seen not to hold `expected`. */
enum wait_outcome futex_await(struct thread *self, const struct step *step, const void *word,
                              uint32_t expected);

/* As a FUTEX_WAKE that is not private. */
void futex_wake_all(struct thread *self, const void *word);

/* A task that does not have the turn is making this futex call, which may wake one that has. Any
 * task of the target may call it. */
void futex_note_unseen_call(const long args[6]);

#endif
