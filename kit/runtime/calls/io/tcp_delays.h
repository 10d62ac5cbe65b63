/* What TCP holds back for a time because a member has asked it to: corked data, and a silent client
 * of a listener with TCP_DEFER_ACCEPT. The kernel lets go by the real clock; this has it let go
 * when the virtual one gets there first. For the thread that has the turn. */
#ifndef JOSTLE_TCP_DELAYS_H
#define JOSTLE_TCP_DELAYS_H

#include "descriptor.h"

/* The socket has been given TCP_DEFER_ACCEPT, or has begun to listen. */
void tcp_delays_listening(int fd);

/* It has connected to this port of a member's, in network order. */
void tcp_delays_connected(const struct descriptor *client, uint16_t port);

/* It has been given data. If `is_corked`, it keeps some of that back. */
void tcp_delays_sent(const struct descriptor *socket, bool is_corked);

/* Before a real sleeper that any news of this descriptor would wake. TCP's acknowledgement of a
 * shutdown is such news, and comes by the real clock, so this waits until it has come. */
void tcp_delays_await_acknowledgement(int fd);

bool tcp_delays_any(void);

/* No thread can run: passes time up to each delay that ends before anything else is due, and ends
 * it, until a thread can run. */
void tcp_delays_pass(struct thread *self);

/* The part of that which runs inside each process. */
void tcp_delays_look(void);

#endif
