/* Java stacks, for a finding's backtraces and its story. A thread that has failed or hangs is deep
 * in the JVM and can ask it nothing, so in a traced run its stack is taken at each action. For the
 * thread that has the turn. */
#ifndef JOSTLE_JVM_STACKS_H
#define JOSTLE_JVM_STACKS_H

#include "threads.h"

/* Takes the calling thread's stack, if the run is traced. Returns its jostle_script_frame, or 0. */
uint32_t java_stack_take(struct java_env *env, struct java_thread *self);

#endif
