/* Signals. The kernel queues and delivers them; since parked threads block them all, the scheduler
 * decides when. This module wakes the thread that the kernel would have chosen, and lets it go
 * first. For the thread that has the turn, inside the runtime. The code is in signalling/. */
#ifndef JOSTLE_SIGNALS_H
#define JOSTLE_SIGNALS_H

#include "state.h"

#include <signal.h>

enum { LAST_SIGNAL = 64, SIGNAL_CANCEL = 32, SIGNAL_SETXID = 33 };

#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))

/* Those that can come at any moment: not faults, and not glibc's own. */
#define ASYNCHRONOUS_SIGNALS                                                                  \
    (~(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) |   \
       SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS) | SIGNAL_BIT(SIGABRT) | SIGNAL_BIT(SIGPIPE) | \
       SIGNAL_BIT(SIGXFSZ) | SIGNAL_BIT(SIGNAL_CANCEL) | SIGNAL_BIT(SIGNAL_SETXID)))

static inline uint64_t signal_bit(long signal)
{
    return signal >= 1 && signal <= LAST_SIGNAL ? SIGNAL_BIT(signal) : 0;
}

/* Reads the program's dispositions, and catches the signals that would kill it. */
void signals_start(struct thread *self);

/* rt_sigaction, hiding the runtime's own handler. */
long signals_set_action(struct thread *self, const long args[6]);

/* Sends a signal to a member, or to one of its threads unless `tid` is 0. */
void signals_send(struct thread *self, uint32_t process, int32_t tid, const siginfo_t *info);

/* Acts on a signal that has just been sent. The caller blocked its own signals before that. */
void signals_sent(struct thread *self, uint32_t process, int32_t tid, int signal);

/* The same for a parent-death signal, which goes to the thread that asked for it if it can. */
void signals_sent_for_death(struct thread *self, uint32_t process);

/* The same for signals that the outside has sent to this process. */
void signals_route_pending(struct thread *self);

/* The same for signals that the kernel has raised for a thread or its process, as in the middle of
 * another's call. True if there are any. */
bool signals_route_raised(struct thread *self, struct thread *thread);

struct pending_signals {
    uint64_t of_thread;
    uint64_t of_process;
};

struct pending_signals signals_read_pending(int32_t pid, int32_t tid);

/* This thread is ending, with its signals blocked, while others of its process go on. */
void signals_note_ending(const struct thread *self);

/* While a stand-in polls for the thread, a signal need not wake it to look at its signalfds. */
void signals_note_real_poll(struct thread *thread, bool is_polling);

/* A member has made a signalfd. */
void signals_note_descriptor(void);

/* Whether a signalfd may show this thread a signal that it shows to no other. */
bool signals_only_it_can_read(const struct thread *thread);

/* True from when a signal reaches the process while it sleeps in epoll until it has seen that set's
 * events. Meanwhile a look at the set from another process drops the event of a signalfd. */
bool *signals_epoll_news(const struct process *process);

/* The signals that have a handler in this process now. */
uint64_t signals_handled(const struct thread *self);

/* Those of them that could come at this moment, and that this thread does not block. */
uint64_t signals_that_may_arrive(struct thread *self);

/* An injector is sending this signal. */
void signals_note_injected(int signal);

/* Whether the kernel would throw the signal away as it is sent. */
bool signals_would_drop(struct thread *self, uint32_t process, int32_t tid, int signal);

/* Dies of a pending signal that kills as it is sent, even if this thread is in sigtimedwait for it.
 */
void signals_take_deadly(struct thread *self);

/* This thread was woken in sigtimedwait for a signal to its process, and has accepted it. */
void signals_note_accepted(struct thread *self, int signal);

/* The kernel has raised a signal for a member, which would have been thrown away if its threads
 * were not parked: sees to that. Otherwise as signals_sent. */
void signals_raised(struct thread *self, uint32_t process, int signal);

/* The part of that which only the process itself can do. */
void signals_throw_away(struct thread *self);

/* The pending signals that `mask` lets through and that would have an effect. */
uint64_t signals_pending(const struct thread *self, uint64_t mask);

/* Runs the handlers of the signals that `mask` lets through. True if they interrupt a call. */
bool signals_take(struct thread *self, uint64_t mask, bool restartable);

#endif
