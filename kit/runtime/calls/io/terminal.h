/* Terminals, and how long a read of one waits. For the thread that has the turn. */
#ifndef JOSTLE_TERMINAL_H
#define JOSTLE_TERMINAL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* After a terminal has been opened: notes it if it is a new pseudoterminal. */
void terminal_opened(int fd);

/* Whether it is either end of a pseudoterminal that the run made. */
bool terminal_is_own(int fd);

/* VMIN and VTIME; see termios(3). */
struct terminal_timing {
    size_t least_bytes;
    uint64_t patience; /* in nanoseconds */
};

/* False if a read simply waits until the terminal polls as ready. */
bool terminal_read_timing(int fd, struct terminal_timing *timing);

#endif
