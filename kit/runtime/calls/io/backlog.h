/* Data that TCP or a terminal still holds for a member. Acknowledgements, window probes and
 * retransmissions run on real timers, so the clock must not jump while they may yet wake a thread.
 * For the thread that has the turn. */
#ifndef JOSTLE_BACKLOG_H
#define JOSTLE_BACKLOG_H

#include "descriptor.h"

/* After an attempt to move `size` bytes on a stream socket, which gave `result`. `has_more` is
 * MSG_MORE. */
void backlog_sent(const struct descriptor *socket, size_t size, bool has_more, long result);
void backlog_received(const struct descriptor *socket, long result);

/* Sends what a TCP socket is holding back. */
void backlog_push(int fd);

/* A terminal has been written to, adjusted or closed. The kernel passes that on, and sends the
 * signals that it calls for, a moment later. */
void backlog_terminal_changed(void);

/* Counts this process's sockets that still hold data, and forgets those that are done. */
void backlog_look(void);

/* No thread can run: waits in real time while such data may wake one. */
void backlog_settle(struct thread *self);

/* Before a descriptor is closed. */
void backlog_closing(int fd);

#endif
