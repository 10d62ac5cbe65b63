/* A call that waits holds its files. If another thread closes the descriptor meanwhile, the call
 * goes on with the file that it had, and the file stays open until it returns.
 *
 * Holding costs no system call. Only when a held descriptor is about to be closed is its file moved
 * to a spare descriptor, which the target cannot close or overwrite. For the thread that has the
 * turn. */
#ifndef JOSTLE_HELD_H
#define JOSTLE_HELD_H

#include "runtime/calls/table.h"

struct held;

/* Whether a call with these arguments waits on `fd`. */
typedef bool held_test(const long args[6], int fd);

/* The thread holds the descriptors that its row names, and those that `also` accepts unless it is
 * NULL, until held_release. */
const struct held *held_take(const struct call *call, held_test *also);

/* Where the file is now that was `fd` when the call began. Any thread of its process may ask. */
int held_descriptor(const struct held *held, int fd);

/* Whether any of its descriptors has been closed. */
bool held_has_moved(const struct held *held);

/* Lets go of what this thread holds, if anything. It is called around every system call, since a
 * signal handler may leave a wait and never return. */
void held_release(struct thread *self);

/* The descriptors from `first` to `last` are about to be closed. Returns the lowest spare
 * descriptor among them, which the caller must skip, or -1. */
int held_closing(unsigned first, unsigned last);

/* The target is about to put a file of its own at `fd`. */
void held_make_way(int fd);

/* Whether closing `fd` needs a spare descriptor. */
bool held_includes(int fd);

#endif
