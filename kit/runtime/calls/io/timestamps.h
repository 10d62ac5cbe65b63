/* The times that the kernel puts on packets, on the virtual clock. Once a member has asked for
 * them, each send is noted with both clocks. For the thread that has the turn. */
#ifndef JOSTLE_TIMESTAMPS_H
#define JOSTLE_TIMESTAMPS_H

#include <stdbool.h>

void timestamps_expect(void);

/* A socket has just sent something. */
void timestamps_note_send(void);

/* Turns a real date into the virtual one. `time` is a struct timespec, or else a struct timeval. */
void timestamps_edit(void *time, bool is_timespec);

#endif
