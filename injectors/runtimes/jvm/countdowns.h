/* Gives a hot site a bounded share of a run's points: the hook counts its other hits down in Java,
 * which takes a nanosecond or two once compiled. For the thread that has the turn. */
#ifndef JOSTLE_JVM_COUNTDOWNS_H
#define JOSTLE_JVM_COUNTDOWNS_H

#include "threads.h"

/* Gives the hooks' class its array. */
bool countdowns_start(struct java_env *env, jobject hooks);

/* The site's countdown has run out. Returns how many hits it passed over. */
uint32_t countdown_expire(uint32_t site);

/* Counts the thread's hits, and passes over as many more as they call for. */
void countdown_thin(struct java_env *env, struct java_thread *self, uint32_t site, uint32_t passed);

/* Passes over the site until it is rearmed. */
void countdown_rest(struct java_env *env, uint32_t site, bool is_inner);

/* Makes the next hit of each site a point again; or only of those inside the JDK. */
void countdowns_rearm(struct java_env *env, bool only_inner);

/* Does that if another thread has run since this was last called. */
void countdowns_follow_switch(struct java_env *env, const struct java_thread *self);

#endif
