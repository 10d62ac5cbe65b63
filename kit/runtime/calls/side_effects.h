/* What the kernel does by the way, in calls that seem to have nothing to do with waking: it sends
 * SIGIO, SIGURG or a queue's notice, or records a file event. Looking for those costs time, so it
 * starts when a member asks for them. For the thread that has the turn. */
#ifndef JOSTLE_SIDE_EFFECTS_H
#define JOSTLE_SIDE_EFFECTS_H

#include "table.h"

/* The kernel may from now on signal this process, or `owner` too: a process, a thread or a group
 * as for F_SETOWN, or 0. It does so for the sake of `fd`, or of anything for -1. */
void side_effects_expect_signals(struct thread *self, long fd, long owner);

bool side_effects_send_signals(void);

/* The same, for the sake of a file of this descriptor's kind. */
bool side_effects_can_signal(long fd);

/* Makes a call that cannot block. A signal that it raises stays pending, to go to the thread that
 * Linux would choose. */
long side_effects_make(struct call *call);

/* Wakes the threads for which the kernel has raised signals, after a change to `fd`, or to anything
 * for -1. */
void side_effects_route_signals(struct thread *self, long fd);

/* After any call: that, and wakes those who wait for file events. */
void side_effects_look(const struct call *call);

#endif
