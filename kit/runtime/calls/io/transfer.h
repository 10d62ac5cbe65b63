/* Moving data through a descriptor. A call that could block is made in pieces that cannot, and
 * waits in the scheduler between them. For the thread that has the turn. */
#ifndef JOSTLE_TRANSFER_H
#define JOSTLE_TRANSFER_H

#include "await.h"

#include <sys/socket.h>

/* The caller sets the fields down to `sending`, and zeroes the rest. */
struct transfer {
    struct awaited awaited;
    struct msghdr message; /* a receive updates its lengths and flags */
    int flags;             /* MSG_ */
    bool sending;

    struct msghdr given;
    size_t total;
    size_t enough; /* the call returns once it has moved this many bytes */
    size_t done;
    size_t input; /* queued for its socket, when a blocked writer last looked */
    size_t peeked;
    uint64_t patience; /* of a terminal, for each byte */
    bool has_result;   /* another thread has made the next attempt, which gave `result` */
    long result;
};

/* For a transfer whose descriptor is a pipe, a socket, a terminal or the like, and whose `total` is
 * set. Gives the call's result. */
long transfer_in_pieces(struct call *call, struct transfer *transfer);

#endif
