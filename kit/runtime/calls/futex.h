/* Futexes, on which all of libc's waiting rests. For the thread that has the turn. */
#ifndef JOSTLE_FUTEX_H
#define JOSTLE_FUTEX_H

#include "runtime/core/wait.h"

/* Blocks until `word` is woken, if it still holds `expected`. */
enum wait_outcome futex_await(struct thread *self, const struct step *step, const void *word,
                              uint32_t expected);

void futex_wake_all(struct thread *self, const void *word);

/* A task has died, and the kernel may have marked its robust mutexes: wakes whoever waits for one.
 */
void futex_wake_robust(void);

#endif
