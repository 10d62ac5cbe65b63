/* Reports one thread's actions, and keeps track of the call that it is in and the locks that it
 * holds. For the thread that has the turn. */
#ifndef JOSTLE_JVM_REPORT_H
#define JOSTLE_JVM_REPORT_H

#include "threads.h"

/* An action that cannot block. */
void java_report(struct java_env *env, struct java_thread *self, struct jostle_action action);

/* The thread enters a call that may block, and which java_report_done is to end. If the action is
 * not of a blocking kind, the call is reported as a wait only once it parks. */
void java_report_call(struct java_env *env, struct java_thread *self, const struct java_site *site,
                      struct jostle_action action);

/* The thread is about to block inside the JDK, at `site`. */
void java_report_wait(struct java_env *env, struct java_thread *self, const struct java_site *site);

/* Ends the call, if it is the one that began at `site`. */
void java_report_done(struct java_env *env, struct java_thread *self, const struct java_site *site,
                      bool succeeded);

/* Ends any call: it has thrown, or has called back into the application. */
void java_report_left(struct java_env *env, struct java_thread *self);

bool java_holds(const struct java_thread *self, uint64_t lock);

/* Returns whether that was the last of its holds on the lock. */
bool java_release(struct java_thread *self, uint64_t lock);

#endif
