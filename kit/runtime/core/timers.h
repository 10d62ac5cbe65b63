/* Interval timers, POSIX timers and timer descriptors on the virtual clock. For the thread that
 * has the turn. */
#ifndef JOSTLE_TIMERS_H
#define JOSTLE_TIMERS_H

#include "state.h"

enum { MAX_TIMERS = 1 << 16 };

enum timer_kind { TIMER_FREE, TIMER_INTERVAL, TIMER_POSIX, TIMER_DESCRIPTOR };

struct timer {
    uint8_t kind;
    bool cpu;         /* it counts processor time, which does not pass while all threads wait */
    bool queued;      /* it has sent a signal, which may still be pending */
    bool has_expired; /* since it was last set */
    bool futile;      /* it has fired since any thread last ran, and woke none */
    bool sent;        /* its descriptor may be on its way through a socket */
    int id;           /* which interval timer, or the kernel's id */
    int clock;
    int signal;       /* 0 for none */
    int32_t tid;      /* 0 to signal the process */
    int overrun;      /* of the latest signal that has been taken */
    int next_overrun; /* of the one that is queued */
    uint32_t process;
    uint32_t holders; /* how many descriptors of members lead to it */
    uint64_t value;
    uint64_t deadline;
    uint64_t interval;
    uint64_t late;         /* how long ago it should have expired when it was set */
    uint64_t counter;      /* if `cpu`: the offset of its clock in the shared memory, or 0 */
    uint64_t cpu_deadline; /* and what that clock must read */
    uint64_t owed;         /* expirations that its descriptor or its process has yet to be given */
    uint64_t unread;       /* those that its descriptor has been given */
};

/* A new, disarmed timer of this process. Ends the run if there are too many. */
struct timer *timer_new(enum timer_kind kind, int id);

/* This process's timer, or NULL. */
struct timer *timer_find(enum timer_kind kind, int id);

/* A deadline of TIME_NEVER disarms it. */
void timer_arm(struct timer *timer, uint64_t deadline, uint64_t interval);
void timer_discard(struct timer *timer);

/* Makes a new timer count the processor time of `clock`. */
void timer_count_cpu(struct timer *timer, clockid_t clock);

/* The time left is for one that is running. */
bool timer_is_running(const struct timer *timer);
uint64_t timer_time_left(const struct timer *timer);

/* What timer_getoverrun gives. */
int timer_overrun(struct timer *timer);

/* How often this process's timer expired while its signal, which has just been taken, was pending.
 * `carried` is the count that the signal was sent with. */
int timer_signal_overrun(int id, int signal, int carried);

/* Timers have the same index in every process. NULL past the last. */
uint32_t timer_index(const struct timer *timer);
struct timer *timer_at(uint32_t index);

/* Deletes a process's timers; those that survive exec only if `all`. */
void timers_discard(uint32_t process, bool all);

void timers_fire(struct thread *self);

/* With `idle`, only of the timers that could wake a thread while none runs. */
uint64_t timers_first_deadline(bool idle);
void timers_forget_futility(void);

/* When one of this process's timers next sends one of `signals`, or TIME_NEVER. */
uint64_t timers_next_signal(uint64_t signals);

/* `time` is about to pass with no thread running. */
void timers_pause_cpu(uint64_t time);

/* Does for the timers that have expired what only their own process can. */
void timers_pay(void);

/* The thread with the kernel id `before` has been started again, from a snapshot. */
void timers_follow_thread(int32_t before, int32_t tid);

/* Before a process is sent a signal that could be taken for its interval timer's. */
void timers_note_other_signal(uint32_t process, int signal);

#endif
