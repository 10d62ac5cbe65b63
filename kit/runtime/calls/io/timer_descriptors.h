/* Timer descriptors. Each is a real timerfd that never expires by itself; it is made to when its
 * timer on the virtual clock does. Its real interval holds the timer's index, which so follows it
 * through dup, fork, exec and sockets. A table says which process has which, as only such a process
 * can make it expire. For the thread that has the turn. */
#ifndef JOSTLE_TIMER_DESCRIPTORS_H
#define JOSTLE_TIMER_DESCRIPTORS_H

#include "runtime/core/timers.h"

#include <sys/uio.h>

/* Gives a new timerfd a timer. */
struct timer *timer_descriptors_create(int fd);

/* NULL if `fd` is no timerfd of the run's. */
struct timer *timer_of_descriptor(int fd);

/* Drops the expirations that have not been read. */
void timer_descriptors_reset(struct timer *timer, int fd);

/* Makes those of this process expire whose timers have. */
void timer_descriptors_pay(void);

/* A read of `fd` has just filled `buffers`: if it is a timerfd, puts the right count there. */
void timer_descriptors_read(int fd, const struct iovec *buffers);

/* Each of these may be given any descriptor. One has appeared in this process, has been sent
 * through a socket, or is about to be closed. */
void timer_descriptors_arrived(int fd);
void timer_descriptors_sent(int fd);
void timer_descriptors_close(unsigned first, unsigned last);

/* This process has forked `child`, or has just started a new program; or `process` has ended. */
void timer_descriptors_forked(uint32_t child);
void timer_descriptors_after_exec(void);
void timer_descriptors_discard(uint32_t process);

#endif
