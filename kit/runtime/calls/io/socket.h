/* Connecting, accepting, and knowing which sockets lead outside the process tree. */
#ifndef JOSTLE_SOCKET_H
#define JOSTLE_SOCKET_H

#include "descriptor.h"

#include <sys/socket.h>

/* The socket has just been given `message`, of `size` bytes, to send. */
void socket_sent(const struct descriptor *socket, const struct msghdr *message, size_t size,
                 long result);

#endif
