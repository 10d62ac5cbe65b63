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
    bool keeps_error;      /* an error of the socket's ends the call, and stays for the next */
    bool sending;

    struct msghdr given;
    size_t total;
    size_t enough; /* the call returns once it has moved this many bytes */
    size_t done;
    size_t peeked;
    uint64_t patience; /* of a terminal, for each byte */
    bool has_result;   /* another thread has made the next attempt, which gave `result` */
    long result;

    /* Once it has waited. */
    bool (*test)(struct transfer *transfer); /* whether it can go on; NULL to ask poll */
    struct iovec only_buffer;
    struct iovec *buffers; /* a copy of the list, if there are more */
    size_t input;          /* queued for its socket, when a blocked writer last looked */
    short ends;            /* and which ways the socket had been shut down */
    struct loan *loan;     /* the rest of the call, if a stand-in is making that */
};

/* How many buffers one piece may have. It is on the stack, which may be a fiber's. */
enum { PIECE_BUFFERS = 8 };

/* For a transfer whose descriptor is a pipe, a socket, a terminal or the like, and whose `total` is
 * set. Gives the call's result. */
long transfer_in_pieces(struct call *call, struct transfer *transfer);

/* What transfer.c, which moves the pieces, does for transfer_wait.c, which waits between them. */

/* The next part of the buffers, of at most `limit` bytes. `piece` may be used to hold it. */
struct msghdr transfer_next_part(const struct transfer *transfer, size_t limit,
                                 struct iovec piece[PIECE_BUFFERS]);

/* Moves what it can without blocking. `self` is NULL if the waiter's handlers must not run. */
long transfer_attempt(struct thread *self, struct transfer *transfer);

/* A socket's call has given `result` for `part`. Gives what that means for the transfer. */
long transfer_note_message(struct transfer *transfer, const struct msghdr *part, long result);

/* Whether a write fits into a pipe for certain. */
bool transfer_fits_pipe(const struct transfer *transfer);

#endif
