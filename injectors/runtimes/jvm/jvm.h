/* The adapter for a Java virtual machine, 17 or later.
 *
 * As soon as the JVM has been created, the adapter asks it for JVMTI, as a tool that attaches does.
 * So the JVM is given no option and no agent. Classes are rewritten as they load (classes/), to
 * call hooks before accesses, locks and calls of the JDK's concurrent classes, and the hooks report
 * those as actions. Java's monitors, locks and queues stay the real ones. */
#ifndef JOSTLE_JVM_H
#define JOSTLE_JVM_H

#include <jostle.h>

/* From an injector's `start`. Does nothing in a program that has no JVM. */
void jvm_enlist(const struct jostle_injector *injector, bool uncaught_fails);

/* That injector's `on_event`. */
void jvm_on_event(struct jostle_event *event);

#endif
