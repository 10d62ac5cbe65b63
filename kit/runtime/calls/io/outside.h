/* Which descriptors something outside the process tree can make ready. A wait on one takes real
 * time, and is never a deadlock. For the thread that has the turn. */
#ifndef JOSTLE_OUTSIDE_H
#define JOSTLE_OUTSIDE_H

#include "descriptor.h"

/* In the run's first program: notes what it has inherited. */
void outside_start(void);

void outside_mark(const struct descriptor *descriptor);

/* A member has given the outside one end of a socket pair, whose other end cannot be found. */
void outside_mark_socket_pairs(void);

/* Whether the run has had to do with anything outside, beyond what it inherited. */
bool outside_was_reached(void);

/* Whether the process has never been a member. */
bool outside_is_process(long pid);

bool outside_can_wake(const struct descriptor *descriptor);

/* The same by number. It makes no system call in a run that has nothing outside. */
bool outside_can_wake_fd(int fd);

/* Whether a task that does not take turns may be using the same open file. */
bool outside_may_share(const struct descriptor *descriptor);

/* Changes whenever an answer of outside_can_wake may have, so that waits can ask again. */
uint32_t outside_version(void);
void outside_reconsider(void);

#endif
