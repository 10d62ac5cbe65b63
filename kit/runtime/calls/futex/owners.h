/* Futexes whose word names an owner: priority-inheriting locks and robust ones. With one thread
 * running at a time priorities mean nothing, but the kernel still hands such a lock from owner to
 * waiter, and acts when an owner dies. For the thread that has the turn. */
#ifndef JOSTLE_OWNERS_H
#define JOSTLE_OWNERS_H

#include "queue.h"

/* FUTEX_LOCK_PI and FUTEX_TRYLOCK_PI, on `futex->word`. May give CALL_RESTART. */
long futex_lock(struct futex_wait *futex, bool waits);
long futex_unlock(struct thread *self, const struct futex_word *word);

/* FUTEX_WAIT_REQUEUE_PI, and FUTEX_CMP_REQUEUE_PI once the word has been compared. */
long futex_await_requeue(struct futex_wait *futex);
long futex_requeue_to_lock(struct thread *self, const struct futex_word *from,
                           const struct futex_word *lock, int count);

/* Before a plain wait. Then, for its `ready`: whether the kernel would have woken it because the
 * owner of a robust lock has died. */
void futex_watch_owner(const struct futex_wait *futex);
bool futex_owner_has_died(struct futex_wait *futex);

/* The calling thread is about to end, and its process goes on. */
void futex_thread_ending(struct thread *self);

/* A process has ended or called exec, or a thread has been killed, and the kernel has marked its
 * robust locks. */
void futex_task_died(struct thread *self);

#endif
