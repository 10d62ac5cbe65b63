/* Following exec: the library goes back into the new program's environment, whatever the target
 * has left of it, and is hidden from the program again before main. */
#ifndef JOSTLE_EXEC_H
#define JOSTLE_EXEC_H

#include "runtime/core/state.h"

/* Makes an execve or execveat call for `thread`. Returns only on failure. */
long exec_perform(struct thread *thread, long number, const long args[6]);

/* Frees what exec_perform left in this process's memory, as it does for the child of a vfork. */
void exec_release_environment(void);

/* In the new program: carries on as the thread that called exec. */
void exec_arrive(struct thread *self);

/* Whether the program that this execve or execveat starts would join the run. For any task. */
bool exec_can_control(long number, const long args[6]);

/* Whether this entry of an environment is one that jostle has added. */
bool exec_added_entry(char *const *entry);

#endif
