/* Turns what rewritten code and the JVM's events say into jostle's actions. Each of these runs in
 * the thread that acts, as native code that the JVM has called. */
#ifndef JOSTLE_JVM_HOOKS_H
#define JOSTLE_JVM_HOOKS_H

#include "interface.h"

/* Defines the class that rewritten code calls. With `uncaught_fails`, a thread that dies of an
 * exception fails a run that would otherwise exit with 0. */
bool hooks_start(struct java_env *env, bool uncaught_fails);

/* The JDK is asking the JVM for a class's methods. */
void hooks_on_reflection(struct java_env *env, jobject class);

/* The thread is about to wait on a monitor, or for one that another has; and has done so. These
 * come from the JDK's own code too. */
void hooks_monitor_blocks(struct java_env *env, bool is_entering);
void hooks_monitor_unblocked(struct java_env *env);

/* The calling thread is about to start another; and that one begins, and ends. */
void hooks_thread_starting(struct java_env *env, jobject thread);
void hooks_thread_begins(struct java_env *env, jobject thread);
void hooks_thread_ends(struct java_env *env);

#endif
