/* Tells when a script only computes, so that its adapter can stop following its lines until it next
 * deals with the world or another thread. For a thread that runs the script. */
#ifndef JOSTLE_COMPUTING_H
#define JOSTLE_COMPUTING_H

#include <stdbool.h>

/* Counts a line. True if the thread has gone round a few lines for long, and done nothing else. */
bool computing_count(int line);

/* The thread has called a lock, a queue or the kernel. */
void computing_interrupt(void);

/* The thread has come to a loop that another thread may have to end. */
void computing_may_wait(void);

/* After computing_count has said so: whether to stop following now. With other threads that hides
 * races, so it is a choice. */
bool computing_begin(bool is_alone);

bool computing_is_unseen(void);

/* The script's lines are followed again. */
void computing_end(void);

#endif
