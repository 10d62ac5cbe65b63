/* Which classes are rewritten, and when. For the thread that has the turn. */
#ifndef JOSTLE_JVM_LOADING_H
#define JOSTLE_JVM_LOADING_H

#include "objects.h"

enum code_owner { CODE_OF_APPLICATION, CODE_OF_JDK, CODE_OF_RUNNER };

enum code_owner loading_owner(struct java_env *env, const char *class, jobject loader);

/* Once the hooks are there: rewrites what it must of the classes that are loaded already. */
bool loading_start(struct java_env *env);

/* The JVM's ClassFileLoadHook. */
void loading_on_class(struct java_env *tool, struct java_env *env, jobject redefined,
                      jobject loader, const char *name, jobject domain, int size,
                      const uint8_t *bytes, int *new_size, uint8_t **new_bytes);

/* Gives points to the insides of a CLASS_PLAIN object. The JDK uses such classes everywhere, so
 * that waits until the application changes one while it has threads. */
void loading_open(struct java_env *env, jobject object);

/* `methods` is the JVM's array of a class's java.lang.reflect.Method. Puts back the modifier that
 * its synchronized ones have lost. */
void loading_mend_reflection(struct java_env *env, jobject class, jobject methods);

/* For when the application first has threads: leaves a doubt if a method lacks some of its points.
 */
void loading_check_methods(void);

#endif
