/* The virtual clock: nanoseconds since the run began. For the thread that has the turn. */
#ifndef JOSTLE_CLOCK_H
#define JOSTLE_CLOCK_H

#include "state.h"

#include <time.h>

/* What the monotonic clocks read when a run begins: as if the machine had been up for 30 days. */
#define MONOTONIC_START (30 * 86400 * SECOND)

/* The unit of times(2) and of /proc. */
#define CLOCK_TICK (10 * MILLISECOND)

/* Time that this thread spends running. Like the next, it may wake threads and fire timers. */
void clock_advance(struct thread *self, uint64_t nanoseconds);

/* Time that passes while every thread waits, and how much of it there has been. */
void clock_pass_idle(struct thread *self, uint64_t nanoseconds);
uint64_t clock_idle_time(void);

/* No later than any thread's or timer's deadline; TIME_NEVER if there is none. */
uint64_t clock_next_deadline(void);
void clock_set_next_deadline(uint64_t deadline);

static inline void clock_note_deadline(uint64_t deadline)
{
    clock_set_next_deadline(least(clock_next_deadline(), deadline));
}

/* The thread has used up a quantum, and so may be in a loop that only a timer will end. */
void clock_keep_up(struct thread *self);

/* The thread has done something that takes this long without jostle, and is not paid for in steps:
 * a system call, or sleeping and being woken. It counts only once threads have been busy for long
 * while a deadline waits. */
void clock_charge(struct thread *self, uint64_t nanoseconds);

/* Once a run is close to its time limit, runs the clock at real speed. */
void clock_catch_up(struct thread *self);

/* The same for a run that blocks between its reads of the clock, and may be working until some time
 * has passed. Does nothing while a deadline waits, which it could bring on early. Only once the run
 * is overdue. */
void clock_catch_up_at_read(struct thread *self);

/* The real monotonic clock. */
uint64_t clock_real(void);

bool clock_is_known(clockid_t clock);
bool clock_counts_cpu(clockid_t clock);

/* Where in the shared memory such a clock is kept. NULL if it is no member's. */
const uint64_t *clock_cpu_counter(clockid_t clock);
uint64_t clock_read(clockid_t clock);

/* The deadline for a time that is relative, or absolute on `clock`. */
uint64_t clock_deadline(clockid_t clock, bool absolute, uint64_t nanoseconds);

bool timespec_is_valid(const struct timespec *time);
uint64_t from_timespec(const struct timespec *time);
struct timespec to_timespec(uint64_t nanoseconds);
uint64_t from_timeval(const struct timeval *time);
struct timeval to_timeval(uint64_t nanoseconds);

static inline uint64_t time_until(uint64_t deadline)
{
    return deadline - least(deadline, now());
}

#endif
