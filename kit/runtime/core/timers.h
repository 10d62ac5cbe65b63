/* Interval timers, POSIX timers and timer descriptors on the virtual clock. For the thread that
 * has the turn. */
#ifndef JOSTLE_TIMERS_H
#define JOSTLE_TIMERS_H

#include "state.h"

enum { MAX_TIMERS = 4096 };

enum timer_kind { TIMER_FREE, TIMER_INTERVAL, TIMER_POSIX, TIMER_DESCRIPTOR };

struct timer {
    uint8_t kind;
    bool cpu;    /* it counts processor time, which does not pass while all threads wait */
    bool queued; /* it has sent a signal, which may still be pending */
    bool futile; /* it has fired since any thread last ran, and woke none */
    int id;      /* which interval timer, or the kernel's id */
    int clock;
    int signal;  /* 0 for none */
    int32_t tid; /* 0 to signal the process */
    int overrun;
    uint32_t process;
    uint32_t processes; /* how many the run had started when it was made */
    uint64_t value;
    uint64_t deadline;
    uint64_t interval;
    uint64_t owed; /* expirations not yet written to the descriptor */
};

/* A new, disarmed timer of this process, or NULL if there are too many. */
struct timer *timer_new(enum timer_kind kind, int id);

/* This process's timer, or NULL. */
struct timer *timer_find(enum timer_kind kind, int id);

/* A deadline of TIME_NEVER disarms it. */
void timer_arm(struct timer *timer, uint64_t deadline, uint64_t interval);
void timer_discard(struct timer *timer);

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

/* A timer descriptor is an eventfd. Each process lists its own, and a fork inherits the list.
 * False for a NULL timer or a full list. */
bool timers_add_descriptor(struct timer *timer, int fd);
struct timer *timer_of_descriptor(long fd);
void timers_close_descriptors(long first, long last);

/* Writes to this process's timer descriptors what they are owed. */
void timers_pay_descriptors(void);

#endif
