/* A Python or Ruby test runner loads a suite once, and then runs whichever tests it is asked for.
 *
 * While it loads, the run's plan is put aside, so nothing is chosen and the program may do
 * anything: write, start threads, run git. Then its driver calls fork. If only one thread is left
 * by then, and nothing is open that runs could not share, the runtime forgets the loading and makes
 * this the warm process. Each run returns from that call as a child would, so the interpreter and
 * its libraries renew their timers, threads and pid by their own means. A fresh run returns from it
 * in the same way without forking, and so gives the same record. For the thread that has the turn.
 */
#ifndef JOSTLE_LOADING_H
#define JOSTLE_LOADING_H

#include "runtime/core/state.h"

/* Sees each call that would start a thread or a process, which ends a run that screens tests. True
 * if it has answered in `result`. */
bool loading_takes_clone(struct thread *self, bool is_fork, long *result);

#endif
