/* Connecting and accepting, and what goes with data on a socket: addresses, descriptors and times.
 * For the thread that has the turn. */
#ifndef JOSTLE_SOCKET_H
#define JOSTLE_SOCKET_H

#include "descriptor.h"

#include <sys/socket.h>

/* The socket has just been given `message`, of `size` bytes, to send with `flags`. */
void socket_sent(const struct descriptor *socket, const struct msghdr *message, size_t size,
                 int flags, long result);

/* It has just received `message`. True if descriptors came with it, which ends a MSG_WAITALL. */
bool socket_received(const struct descriptor *socket, const struct msghdr *message);

/* How many bytes a blocking receive waits for: SO_RCVLOWAT. */
size_t socket_low_water(int fd);

#endif
