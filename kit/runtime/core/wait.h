/* Blocking. For the thread that has the turn, inside the runtime. */
#ifndef JOSTLE_WAIT_H
#define JOSTLE_WAIT_H

#include "scheduler.h"

/* What a watching thread waits on, so that a change wakes only those that it may concern. Any
 * other value is the inode of a pipe, or of one of a pair of sockets. */
enum {
    CHANNEL_DESCRIPTORS, /* any descriptor */
    CHANNEL_FILE_LOCKS,
    CHANNEL_CHILDREN,
    CHANNEL_ALL,    /* as a change: look at every watching thread */
    CHANNEL_OUTSIDE /* as a change: and at futexes and signals, which the outside may have touched
                     */
};

enum interruption {
    INTERRUPT_RESTARTS,       /* a handler with SA_RESTART resumes the wait */
    INTERRUPT_ALWAYS,         /* any handler gives EINTR */
    INTERRUPT_EVEN_UNHANDLED, /* so does being stopped, or throwing a signal away */
    INTERRUPT_NEVER           /* the runtime's own wait: signals stay pending */
};

struct wait {
    struct step step;
    uint64_t deadline; /* virtual time, or TIME_NEVER */
    struct list *queue;
    uint64_t key; /* the channel, or a futex's address */
    /* Whether it could end now. Any thread of the waiter's process may call it. */
    bool (*ready)(struct wait *wait);
    /* If set, the waiter calls this once as the wait ends, for whatever reason, before any handler
     * runs. True if the call has been done after all, which makes the outcome WAIT_WOKEN. */
    bool (*leaving)(struct wait *wait, bool signalled);
    enum interruption interruption;
    const uint64_t *mask; /* the signal mask for the wait, or NULL for the thread's own */
    uint64_t accepts;     /* blocked signals that end it too */
    bool outside;   /* something outside the process tree may end it; `ready` may update this */
    bool has_begun; /* the call has already done something, which may have raised a signal */
    bool may_be_spurious;
    bool hidden; /* libc absorbs an EINTR from it, so injecting one would test nothing */
};

/* Begins the run, and blocks until the wait ends. */
static inline enum wait_outcome wait_block(struct thread *self, struct wait *wait)
{
    run_begin(self);
    return mode.block(self, wait);
}

/* For controlled mode's table. */
enum wait_outcome wait_controlled_block(struct thread *self, struct wait *wait);

/* Offers the wait to the injectors. WAIT_SPURIOUS or WAIT_INTERRUPTED if the wait should end so at
 * once; else WAIT_WOKEN. */
enum wait_outcome injection_wait(struct thread *self, const struct wait *wait, uint64_t mask);

/* Ends a blocked thread's wait. `waker` may be NULL. */
void wait_wake(struct thread *thread, const struct thread *waker, enum wait_outcome outcome);

/* If the thread is blocked in a call, makes it leave as for a signal that runs no handler. */
void wait_disturb(struct thread *thread, const struct thread *waker);

/* Something has changed on `channel`: wakes the threads, in any process, that are now ready. */
void wait_look(struct thread *self, uint64_t channel);

/* The same for a change to a TCP connection, which has one of these bits. It puts off the processes
 * whose `connections` lack it; see wait_look_deadline. So a wrong guess only makes one slow. */
void wait_look_at_holders(struct thread *self, uint64_t connection);

/* Has a thread of another process run wait_look_here, if one can. */
void wait_look_in(struct thread *self, uint32_t process);

/* Only a process itself can look at its descriptors, which takes two hand-overs. So among a crowd
 * of watching threads, wait_look puts off those that a change is unlikely to concern; they are as
 * if woken, but slow to get a processor. This gives the time by which they must be looked at, or
 * TIME_NEVER, and the next does that. */
uint64_t wait_look_deadline(void);
void wait_catch_up(struct thread *self);

/* In a crowd, a change on `channel` is shown at once to the last thread that said it polls there.
 */
bool wait_wants_pollers(void);
void wait_note_poller(const struct thread *thread, uint64_t channel);

/* No thread can run: looks until one can, or until all that may have become ready have been seen.
 */
void wait_look_for_work(struct thread *self);

/* The thread has begun to watch; or it is being woken, from any wait. See looking/crowd.h. */
void wait_join_crowd(const struct thread *thread);
void wait_leave_crowd(const struct thread *thread);

/* The part of wait_look that runs inside each process. */
void wait_look_here(struct thread *self);

#endif
